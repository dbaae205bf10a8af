// The Hub's URLs, and the hf:// names of its revisions.
#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "common/encoding.h"
#include "common/text.h"
#include "common/url_syntax.h"
#include "server/protocols/huggingface/hub.h"

namespace mm::huggingface {
namespace {

using Segments = std::span<const std::string_view>;

constexpr std::string_view name_scheme = "hf://";
constexpr std::string_view resolve_cache = "/api/resolve-cache/";

bool is_repo_type(std::string_view word) {
  return word == "models" || word == "datasets" || word == "spaces" || word == "kernels";
}

std::optional<Resource::Kind> kind_of(std::string_view operation, bool in_api) {
  if (!in_api) return operation == "resolve" ? std::optional(Resource::Kind::file) : std::nullopt;
  if (operation == "revision" || operation == "tree" || operation == "commits")
    return Resource::Kind::document;
  if (operation == "xet-read-token" || operation == "xet") return Resource::Kind::transfer;
  if (operation == "paths-info") return Resource::Kind::call;
  return std::nullopt;
}

std::string joined(Segments segments, std::string_view separator = "/") {
  return fmt::format("{}", fmt::join(segments, separator));
}

// The type of a model is left out of its files' URLs and of its name.
std::string_view short_repository(const Resource& resource) {
  const auto [type, repo] = cut(resource.repository, '/');
  return type == "models" ? repo : resource.repository;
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

// Takes "owner/name/operation/revision/…", or the same with an old name that has no owner.
bool read_segments(Segments segments, bool in_api, Resource& resource) {
  for (const std::size_t at : {2U, 1U}) {
    const auto kind = segments.size() < at + 2 ? std::nullopt : kind_of(segments[at], in_api);
    if (!kind) continue;
    const Segments after = segments.subspan(at + 1);
    // The Hub also takes refs/pr/1 with its slashes unescaped.
    const std::size_t length = after.front() == "refs" && after.size() >= 3 ? 3 : 1;
    resource.kind = *kind;
    resource.repository += joined(segments.first(at));
    resource.revision = joined(after.first(length), "%2F");
    resource.part = segments[at];
    if (after.size() > length) resource.part += "/" + joined(after.subspan(length));
    return in_api || after.size() > length;
  }
  resource.part = "revision";
  if (segments.size() > 1 && segments.back() == "refs") {
    resource.kind = Resource::Kind::refs;
    resource.part = "refs";
    segments = segments.first(segments.size() - 1);
  }
  resource.repository += joined(segments);
  return in_api && (segments.size() == 1 || segments.size() == 2);
}

bool is_repo_segment(std::string_view segment) {
  return segment != "." && segment != ".." && std::ranges::all_of(segment, is_unreserved);
}

}  // namespace

std::string_view operation_of(const Resource& resource) {
  return std::string_view(resource.part).substr(0, resource.part.find_first_of("/?"));
}

std::string_view rest_of(const Resource& resource) {
  return std::string_view(resource.part).substr(operation_of(resource).size());
}

const RepositoryProtocol::Names& Hub::names() const {
  static constexpr auto error_fields =
      std::to_array<std::string_view>({"X-Error-Code", "X-Error-Message", "X-Repo-Commit"});
  static constexpr Names all{.title = "the Hub",
                             .origin = hub_origin,
                             .scheme = name_scheme,
                             .mount = "hf",
                             .endpoint_variable = "HF_ENDPOINT",
                             .error_fields = error_fields};
  return all;
}

bool Hub::is_immutable(const Url& url) const {
  const std::optional<Resource> resource = parse(url);
  return resource && resource->is_at_commit();
}

bool Hub::is_call(const Url& url) const {
  const std::string_view path = url.path();
  // A bucket has no revisions, and /v2/ is a container registry.
  return (path.starts_with("/api/") && !path.starts_with(resolve_cache)) ||
         path.starts_with("/buckets/") || path.starts_with("/v2/") || Protocol::is_call(url);
}

std::optional<Resource> Hub::parse(const Url& url) const {
  // A commit in the place of a short branch name must still make a URL.
  if (!serves(url) || url.str().size() > max_url_length / 2) return std::nullopt;
  const std::vector<std::string_view> all = split(url.path(), '/');
  Segments segments = all;
  const bool in_api = !segments.empty() && segments.front() == "api";
  if (in_api) segments = segments.subspan(1);
  const bool has_type = !segments.empty() && is_repo_type(segments.front());
  if (in_api && !has_type) return std::nullopt;

  Resource resource{.protocol = this,
                    .repository = std::string(has_type ? segments.front() : "models") + "/"};
  if (!read_segments(segments.subspan(has_type ? 1 : 0), in_api, resource)) return std::nullopt;
  resource.part += normal_query(url.query(), !in_api);
  return resource;
}

Result<Resource> Hub::parse_name(std::string_view name) const {
  name = trim(name);
  const auto [location, revision] =
      cut(name.substr(std::min(name.size(), name_scheme.size())), '@');
  const std::vector<std::string_view> all = split(location, '/');
  const bool has_type = all.size() > 1 && is_repo_type(all.front());
  const Segments segments = Segments(all).subspan(has_type ? 1 : 0);
  Resource resource{
      .protocol = this,
      .repository = fmt::format("{}/{}", has_type ? all.front() : "models", joined(segments)),
      .revision = revision.empty() ? "main" : percent_encode(percent_decode(revision)),
      .part = "revision"};
  if (!istarts_with(name, name_scheme) || name.size() > 1000 || segments.empty() ||
      segments.size() > 2 || !std::ranges::all_of(segments, is_repo_segment) ||
      resource.revision.starts_with('.')) {
    return Error{Errc::invalid, "this does not name a revision on the Hub",
                 "write hf://OWNER/REPO@REVISION or hf://datasets/OWNER/REPO@REVISION"};
  }
  return resource;
}

Url Hub::url_of(const Resource& resource) const {
  std::string text = resource.kind == Resource::Kind::file
                         ? fmt::format("{}/{}", hub_origin, short_repository(resource))
                         : fmt::format("{}/api/{}", hub_origin, resource.repository);
  if (resource.kind == Resource::Kind::refs) text += "/refs";
  if (!resource.revision.empty())
    text += fmt::format("/{}/{}", operation_of(resource), resource.revision);
  return Url::parse(text.append(rest_of(resource))).value();
}

std::string Hub::name_of(const Resource& resource) const {
  return fmt::format("{}{}@{}", name_scheme, short_repository(resource),
                     printable(percent_decode(description_of(resource).revision)));
}

std::string Hub::path_of(const Resource& file) const {
  return percent_decode(trim(cut(rest_of(file), '?').first, "/"));
}

std::optional<Resource> Hub::moved_by(const Url& url) const {
  const std::size_t at = url.path().rfind("/commit/");
  if (at == npos) return std::nullopt;
  const Result<Url> description =
      Url::parse(fmt::format("{}{}/revision/{}", hub_origin, url.path().substr(0, at),
                             cut(url.path().substr(at + 1), '/').second));
  return description ? parse(*description) : std::nullopt;
}

Resource Hub::description_of(const Resource& resource) const {
  return {this, Resource::Kind::document, resource.repository,
          resource.revision.empty() ? "main" : resource.revision, "revision"};
}

// As the Hub's client asks for it, so that both find one stored copy.
Resource Hub::listing_of(const Resource& resource) const {
  return {this, Resource::Kind::document, resource.repository, resource.revision,
          "tree?recursive=true&expand=false"};
}

Resource Hub::file_of(const Resource& resource, std::string_view path) const {
  return {this, Resource::Kind::file, resource.repository, resource.revision,
          "resolve/" + percent_encode(path, "/")};
}

std::optional<Url> Hub::usual_url(const Url& url) const {
  std::optional<Resource> resource = parse(url);
  if (url.path().starts_with(resolve_cache)) {
    const std::vector<std::string_view> parts = split(url.path().substr(resolve_cache.size()), '/');
    const auto commit = std::ranges::find_if(parts, is_commit);
    const Result<Url> file = Url::parse(fmt::format("{}/{}/resolve/{}", hub_origin,
                                                    fmt::join(parts.begin(), commit, "/"),
                                                    fmt::join(commit, parts.end(), "/")));
    if (file) resource = parse(*file);
  }
  return resource ? std::optional(url_of(*resource)) : std::nullopt;
}

std::vector<std::string> Hub::url_prefixes(const Resource& resource) const {
  return {fmt::format("{}/api/{}", hub_origin, resource.repository),
          fmt::format("{}/{}/", hub_origin, short_repository(resource))};
}

}  // namespace mm::huggingface
