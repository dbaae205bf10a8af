#include "server/protocols/github/github.h"

#include <fmt/format.h>
#include "common/text.h"

namespace mm {

bool GitHub::serves(const Url& url) const {
  const std::string_view host = url.host();
  return host == "github.com" || host == "codeload.github.com" ||
         host == "raw.githubusercontent.com" || host == "media.githubusercontent.com";
}

bool GitHub::is_immutable(const Url& url) const {
  const std::vector<std::string_view> segments = split(url.path(), '/');
  // /OWNER/REPO/REF/… on the raw host. The others have one more segment before REF.
  const std::size_t at = url.host().starts_with("raw.") ? 2 : 3;
  if (segments.size() <= at) return false;
  const bool is_archive = segments[2] == "archive";
  return is_commit(is_archive ? cut(segments[at], '.').first : segments[at]) &&
         (url.host() != "github.com" || is_archive || segments[2] == "raw" ||
          segments[2] == "blob");
}

bool is_github_page(const Url& url) {
  const std::vector<std::string_view> segments = split(url.path(), '/');
  return url.host() == "github.com" && segments.size() > 4 && segments[2] == "blob" &&
         url.query().find("raw=") == std::string_view::npos;
}

bool is_branch_zipball(const Url& url) {
  const std::vector<std::string_view> segments = split(url.path(), '/');
  return url.host() == "github.com" && segments.size() > 3 && segments[2] == "zipball" &&
         !is_commit(segments[3]);
}

Url zipball_at(const Url& url, std::string_view commit) {
  const std::vector<std::string_view> segments = split(url.path(), '/');
  return Url::parse(
             fmt::format("{}/{}/{}/zipball/{}", url.origin(), segments[0], segments[1], commit))
      .value();
}

}  // namespace mm
