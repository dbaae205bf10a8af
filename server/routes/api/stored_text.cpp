#include "server/routes/api/stored_text.h"

#include "common/units.h"
#include "config/reply_files.h"
#include "server/routes/api/upload.h"

namespace mm::api {

Result<std::string> text_of(const OpenEntry& stored) {
  if (!stored.file) return stored.body;
  const Version& version = stored.entry.version;
  if (version.size > max_reply_size)
    return Error{Errc::too_large, "it is over " + format_size(max_reply_size),
                 "give it a pass rule"};
  std::string text(version.size, '\0');
  MM_TRY(stored.file->read(0, text));
  return text;
}

Result<void> store_body_of(Store& store, const Mapping& mapping) {
  if (!mapping.reply || !mapping.reply->has_body()) return {};
  const Result<std::string> body = body_of(*mapping.reply);
  if (!body) return body.error();
  Upload upload(store, mapping.reply->sha256);
  Result<void> state = upload.begin(body->size());
  if (state) state = upload.add(*body);
  return upload.end(state);
}

}  // namespace mm::api
