#include "server/protocols/protocol.h"

#include "common/text.h"

namespace mm {

Headers Protocol::kept_headers(const Url& /*url*/, const UpstreamResponse& answer) const {
  Headers kept;
  if (answer.head.status / 100 != 2) return kept;
  for (const std::string_view name :
       {"Content-Type", "Content-Encoding", "Content-Disposition", "Content-Language"}) {
    const std::string_view value = answer.head.headers.get(name);
    if (!value.empty() && value.size() <= 2048 && !iequals(value, "identity")) {
      kept.add(name, value);
    }
  }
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
