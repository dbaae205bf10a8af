#include "server/mirror/serve/refetch.h"

#include "server/mirror/serve/reply.h"

namespace mm {

bool has_met_damage(const RequestContext& context, const OpenEntry& open_entry) {
  return open_entry.file && open_entry.file->is_damaged() && context.client.status() != 0 &&
         !context.client.finished();
}

Task<Result<void>> finish_from_new_copy(CacheLookup& cache, RequestContext& context,
                                        const Target& target, const OpenEntry& damaged,
                                        const Headers& credentials) {
  const Version& version = damaged.entry.version;
  const auto fetched = co_await cache.ensure_for(target, credentials);
  if (!fetched) {
    Error error = fetched.error();
    error.cause = "the stored file is damaged, and " + error.cause;
    co_return error;
  }
  const std::shared_ptr<const OpenEntry>& open_entry = *fetched;
  if (!open_entry->file || open_entry->entry.version.sha256 != version.sha256) {
    co_return Error{Errc::broken_off,
                    "the stored file is damaged, and upstream now has another version",
                    "download it again from its start"};
  }
  const ResponseMeta& about = version.description;
  const ByteRange range = select(context, about, version.size).range;
  const ByteRange rest{range.begin + context.client.body_bytes(), range.end};
  context.outcome = Outcome::miss;
  const bool sent = co_await context.client.write(*open_entry->file, rest);
  if (sent) co_await context.client.finish("");
  if (has_met_damage(context, *open_entry)) co_return stored_file_damaged(*open_entry->file);
  co_return Result<void>();
}

}  // namespace mm
