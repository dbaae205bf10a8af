#include "server/policy/site.h"

#include "common/text.h"
#include "config/hub_path.h"
#include "server/policy/hub_site.h"

namespace mm {
namespace {

class GitHub final : public Site {
 public:
  static bool serves(std::string_view host) {
    return host == "github.com" || host == "codeload.github.com" ||
           host == "raw.githubusercontent.com" || host == "media.githubusercontent.com";
  }

  [[nodiscard]] bool is_immutable(const Url& url) const override {
    const std::vector<std::string_view> segments = split(url.path(), '/');
    // /OWNER/REPO/REF/… on the raw host. The others have one more segment before REF.
    const std::size_t at = url.host().starts_with("raw.") ? 2 : 3;
    if (segments.size() <= at) return false;
    const bool is_archive = segments[2] == "archive";
    return is_commit(is_archive ? cut(segments[at], '.').first : segments[at]) &&
           (url.host() != "github.com" || is_archive || segments[2] == "raw" ||
            segments[2] == "blob");
  }
};

}  // namespace

bool Site::is_immutable(const Url& /*url*/) const { return false; }

Headers Site::kept_headers(const Url& /*url*/, const Answer& answer) const {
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

std::optional<Checksum> Site::checksum(const Answer& answer) const {
  return announced_checksum(answer);
}

std::optional<std::uint64_t> Site::size_behind(const Answer& /*redirect*/) const {
  return std::nullopt;
}

bool Site::is_lasting_absence(const Url& /*url*/, const Answer& /*answer*/) const { return false; }

const Site& site_for(const Url& url) {
  static const Site plain;
  static const GitHub github;
  if (url.origin() == hub_origin) return hub_site();
  if (GitHub::serves(url.host())) return github;
  return plain;
}

}  // namespace mm
