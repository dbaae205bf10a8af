#include "config/hub_path.h"

#include <fmt/format.h>

#include <algorithm>
#include <span>

#include "common/encoding.h"
#include "common/text.h"
#include "common/url_syntax.h"

namespace mm {
namespace {

using Segments = std::span<const std::string_view>;

constexpr std::string_view name_scheme = "hf://";

bool is_kind(std::string_view word) {
  return word == "models" || word == "datasets" || word == "spaces" || word == "kernels";
}

bool is_operation(std::string_view word, bool in_api) {
  if (!in_api) return word == "resolve";
  return word == "revision" || word == "tree" || word == "paths-info" || word == "xet-read-token";
}

std::string joined(Segments segments, std::string_view separator = "/") {
  return fmt::format("{}", fmt::join(segments, separator));
}

// Versions of the client spell the same request in different ways.
std::string normal_query(std::string_view query, bool is_file) {
  std::string normal;
  for (const std::string_view parameter : split(query, '&')) {
    const auto [name, value] = cut(parameter, '=');
    if (is_file && name == "download") continue;
    normal += normal.empty() ? '?' : '&';
    normal += value == "True" || value == "False" ? fmt::format("{}={}", name, lower(value))
                                                  : std::string(parameter);
  }
  return normal;
}

// Takes "owner/name/operation/revision/…" or "name/operation/revision/…".
bool read_segments(Segments segments, bool in_api, HubPath& path) {
  for (const std::size_t at : {2U, 1U}) {
    if (segments.size() < at + 2 || !is_operation(segments[at], in_api)) continue;
    const Segments after = segments.subspan(at + 1);
    // The Hub also takes refs/pr/1 with its slashes unescaped.
    const std::size_t length = after.front() == "refs" && after.size() >= 3 ? 3 : 1;
    path.repo = joined(segments.first(at));
    path.operation = segments[at];
    path.revision = joined(after.first(length), "%2F");
    if (after.size() > length) path.rest = "/" + joined(after.subspan(length));
    return in_api || !path.rest.empty();
  }
  path.repo = joined(segments);
  path.operation = "revision";
  return in_api && (segments.size() == 1 || segments.size() == 2);
}

bool is_repo_segment(std::string_view segment) {
  return segment != "." && segment != ".." && std::ranges::all_of(segment, is_unreserved);
}

}  // namespace

std::optional<HubPath> HubPath::of(const Url& url) {
  if (url.origin() != hub_origin) return std::nullopt;
  const std::vector<std::string_view> all = split(url.path(), '/');
  Segments segments = all;
  const bool in_api = !segments.empty() && segments.front() == "api";
  if (in_api) segments = segments.subspan(1);

  HubPath path{.kind = "models"};
  if (!segments.empty() && is_kind(segments.front())) {
    path.kind = segments.front();
    segments = segments.subspan(1);
  } else if (in_api) {
    return std::nullopt;
  }
  if (!read_segments(segments, in_api, path)) return std::nullopt;
  path.rest += normal_query(url.query(), !in_api);
  // A commit in the place of a short branch name must still make a URL.
  if (url.str().size() > max_url_length / 2) return std::nullopt;
  return path;
}

Result<HubPath> HubPath::parse_name(std::string_view name) {
  name = trim(name);
  const auto [location, revision] =
      cut(name.substr(std::min(name.size(), name_scheme.size())), '@');
  const std::vector<std::string_view> all = split(location, '/');
  Segments segments = all;
  HubPath path{.kind = "models",
               .operation = "revision",
               .revision = revision.empty() ? "main" : percent_encode(percent_decode(revision))};
  if (segments.size() > 1 && is_kind(segments.front())) {
    path.kind = segments.front();
    segments = segments.subspan(1);
  }
  if (!is_hub_name(name) || name.size() > 1000 || segments.empty() || segments.size() > 2 ||
      !std::ranges::all_of(segments, is_repo_segment) || path.revision.starts_with('.')) {
    return Error{Errc::invalid, "this does not name a revision on the Hub",
                 "write hf://OWNER/REPO@REVISION or hf://datasets/OWNER/REPO@REVISION"};
  }
  path.repo = joined(segments);
  return path;
}

HubPath::Part HubPath::part() const {
  if (operation == "resolve") return Part::file;
  return operation == "revision" || operation == "tree" ? Part::listing : Part::call;
}

Url HubPath::url() const {
  std::string text(hub_origin);
  if (part() != Part::file) text += "/api";
  if (part() != Part::file || kind != "models") text.append("/").append(kind);
  text.append("/").append(repo);
  if (!revision.empty()) text += fmt::format("/{}/{}", operation, revision);
  return Url::parse(text + rest).value();
}

std::string HubPath::name() const {
  return fmt::format("{}{}{}@{}", name_scheme, kind == "models" ? "" : kind + "/", repo,
                     printable(percent_decode(description().revision)));
}

HubPath HubPath::at(std::string_view commit) const {
  return {kind, repo, operation, std::string(commit), rest};
}

HubPath HubPath::description() const {
  return {kind, repo, "revision", revision.empty() ? "main" : revision};
}

// As the Hub's client asks for it, so that both find one stored copy.
HubPath HubPath::tree() const {
  return {kind, repo, "tree", revision, "?recursive=true&expand=false"};
}

HubPath HubPath::file(std::string_view path) const {
  return {kind, repo, "resolve", revision, "/" + percent_encode(path, "/")};
}

bool is_hub_name(std::string_view text) { return istarts_with(trim(text), name_scheme); }

bool is_commit(std::string_view revision) {
  return (revision.size() == 40 || revision.size() == 64) &&
         revision.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

}  // namespace mm
