#include "server/protocols/protocol.h"

#include "common/encoding.h"
#include "common/text.h"

namespace mm {

namespace {

std::string_view last_segment(const Url& url) {
  return url.path().substr(url.path().rfind('/') + 1);
}

}  // namespace

// Git's list of refs is only the first step of a conversation.
bool Protocol::is_call(const Url& url) const { return url.query().starts_with("service=git-"); }

Headers Protocol::kept_headers(const Url& url, const UpstreamResponse& answer) const {
  Headers kept;
  if (answer.head.status / 100 != 2) return kept;
  for (const std::string_view name : {"Content-Type", "Content-Encoding", "Content-Disposition",
                                      "Content-Language", "x-ms-blob-type"}) {
    const std::string_view value = answer.head.headers.get(name);
    if (!value.empty() && value.size() <= 2048 && !iequals(value, "identity")) {
      kept.add(name, value);
    }
  }
  // The client does not see the redirect from which it would have taken the file's name.
  if (answer.redirects.empty() || answer.asked != url || kept.has("Content-Disposition"))
    return kept;
  const std::string name = percent_decode(last_segment(answer.url));
  if (name.find('.') != npos && name.size() < 256 && name.find_first_of("\"\\/") == npos &&
      last_segment(answer.url) != last_segment(url))
    kept.add("Content-Disposition", "inline; filename=\"" + name + "\"");
  return kept;
}

std::optional<Checksum> Protocol::checksum(const UpstreamResponse& answer) const {
  return announced_checksum(answer);
}

std::optional<Announcement> Protocol::announcement(const UpstreamResponse& /*redirect*/) const {
  return std::nullopt;
}

bool Protocol::is_lasting_absence(const Url& /*url*/, const UpstreamResponse& /*answer*/) const {
  return false;
}

}  // namespace mm
