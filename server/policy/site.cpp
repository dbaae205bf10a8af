#include "server/policy/site.h"

#include "common/text.h"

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

Headers Site::kept_headers(const Headers& answer) const {
  Headers kept;
  for (const std::string_view name :
       {"Content-Type", "Content-Encoding", "Content-Disposition", "Content-Language"}) {
    const std::string_view value = answer.get(name);
    if (!value.empty() && value.size() <= 2048 && !iequals(value, "identity")) {
      kept.add(name, value);
    }
  }
  return kept;
}

const Site& site_for(const Url& url) {
  static const Site plain;
  static const GitHub github;
  if (GitHub::serves(url.host())) return github;
  return plain;
}

bool is_commit(std::string_view revision) {
  return (revision.size() == 40 || revision.size() == 64) &&
         revision.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

}  // namespace mm
