#include "server/protocols/github/github_file.h"

#include <fmt/format.h>

#include <algorithm>

#include "common/encoding.h"
#include "common/text.h"

namespace mm {
namespace {

// Takes the next segment off a path that has no leading slash.
std::string_view take_segment(std::string_view& path) {
  const auto [segment, rest] = cut(path, '/');
  path = rest;
  return segment;
}

// The rest of `path` after `name`, which may be escaped there. Empty if `name` is not its prefix.
std::string_view after(std::string_view path, std::string_view name) {
  for (std::size_t at = path.find('/'); at != std::string_view::npos; at = path.find('/', at + 1)) {
    if (percent_decode(path.substr(0, at)) == name) return path.substr(at);
  }
  return "";
}

std::string_view short_name(std::string_view ref) { return cut(cut(ref, '/').second, '/').second; }

}  // namespace

std::optional<GitHubFile> GitHubFile::parse(const Url& url) {
  std::string_view path = url.path().substr(1);
  const bool is_site = url.host() == "github.com" || url.host() == "www.github.com";
  const bool is_media =
      url.host() == "media.githubusercontent.com" && take_segment(path) == "media";
  if (!is_site && !is_media && url.host() != "raw.githubusercontent.com") return std::nullopt;
  const std::string_view owner = take_segment(path);
  const std::string_view name = take_segment(path);
  if (is_site) {
    const std::string_view view = take_segment(path);
    if (view != "raw" && view != "blob") return std::nullopt;
  }
  GitHubFile file;
  file.repository_ = fmt::format("{}://github.com/{}/{}.git", url.scheme(), owner, name);
  file.before_ref_ =
      fmt::format("{}{}", url.origin(), url.path().substr(0, url.path().size() - path.size()));
  file.spaces_ = {"refs/heads/", "refs/tags/"};
  for (const std::string_view space : {"refs/heads/", "refs/tags/"}) {
    if (!path.starts_with(space)) continue;
    file.spaces_ = {std::string(space)};
    path.remove_prefix(space.size());
    break;
  }
  if (cut(path, '/').second.empty()) return std::nullopt;
  file.ref_and_path_ = path;
  if (!url.query().empty()) file.query_ = fmt::format("?{}", url.query());
  return file;
}

std::string GitHubFile::first_segment() const {
  return percent_decode(cut(ref_and_path_, '/').first);
}

bool GitHubFile::names_a_ref() const {
  const std::string first = lower(first_segment());
  return spaces_.size() == 1 || first.size() < 7 ||
         first.find_first_not_of("0123456789abcdef") != std::string::npos;
}

std::vector<std::string> GitHubFile::ref_prefixes() const {
  std::vector<std::string> prefixes = {"HEAD"};
  for (const std::string& space : spaces_) prefixes.push_back(space + first_segment());
  return prefixes;
}

const GitRef* GitHubFile::ref_among(const std::vector<GitRef>& refs) const {
  for (const std::string& space : spaces_) {
    const auto found = std::ranges::find_if(refs, [&](const GitRef& ref) {
      return ref.name.starts_with(space) && !after(ref_and_path_, short_name(ref.name)).empty();
    });
    if (found != refs.end()) return &*found;
  }
  return nullptr;
}

Result<Url> GitHubFile::at_commit(std::string_view commit, const GitRef* ref) const {
  const std::string name = ref != nullptr ? std::string(short_name(ref->name)) : first_segment();
  return Url::parse(
      fmt::format("{}{}{}{}", before_ref_, commit, after(ref_and_path_, name), query_));
}

}  // namespace mm
