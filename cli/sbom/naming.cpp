#include "cli/sbom/naming.h"

#include <fmt/format.h>

#include <algorithm>
#include <regex>

#include "common/encoding.h"
#include "common/text.h"
#include "server/formats/names.h"
#include "server/policy/secrets.h"
#include "server/policy/stable_links.h"
#include "server/protocols/adapters.h"

namespace mm::cli::sbom {
namespace {

// std::regex recurses for each character.
constexpr std::size_t longest_name_matched = 1024;

// The groups of a match of the whole text. Empty if there is none.
std::vector<std::string> groups_of(const std::string& text, const std::regex& pattern) {
  std::smatch match;
  if (text.size() > longest_name_matched || !std::regex_match(text, match, pattern)) return {};
  return {match.begin(), match.end()};
}

std::string location_of(const Url& url) {
  return fmt::format("{}{}", url.host(), percent_decode(url.path()));
}

// PEP 503.
std::string python_name(const std::string& name) {
  static const std::regex separators("[-_.]+");
  return lower(std::regex_replace(name, separators, "-"));
}

std::optional<Purl> python_package(const Url& url) {
  static const std::regex wheel(R"(([\w.]+)-(\d[^-]*)(-\d[^-]*)?-[^-]+-[^-]+-[^-]+\.whl)");
  static const std::regex source(R"(([\w.-]+)-(\d[^-]*)\.(tar\.gz|tar\.bz2|zip))");
  const std::string file = formats::file_name_of(url);
  const bool is_pypi = url.host() == "files.pythonhosted.org" || url.host() == "pypi.org";
  std::vector<std::string> parts =
      file.ends_with(".whl") ? groups_of(file, wheel) : std::vector<std::string>();
  if (parts.empty() && (is_pypi || url.path().find("/packages/") != npos))
    parts = groups_of(file, source);
  if (parts.empty()) return std::nullopt;
  Purl purl{"pypi", "", python_name(parts[1]), parts[2], {{"file_name", file}}};
  if (!is_pypi) purl.qualifiers["repository_url"] = url.origin();
  return purl;
}

std::optional<Purl> conda_package(const Url& url) {
  static const std::regex package(
      R"((.+)/(noarch|(?:linux|osx|win|freebsd|zos|emscripten|wasi)-\w+)/)"
      R"(([^/]+)-([^-/]+)-([^-/]+)\.(conda|tar\.bz2))");
  if (!formats::has_suffix(url.path(), ".conda .tar.bz2")) return std::nullopt;
  const std::vector<std::string> parts = groups_of(location_of(url), package);
  if (parts.empty()) return std::nullopt;
  // A private channel has its token in the path.
  const std::string& channel = parts[1];
  Purl purl{"conda",
            "",
            parts[3],
            parts[4],
            {{"build", parts[5]}, {"subdir", parts[2]}, {"type", parts[6]}}};
  if (channel.find('/') != npos)
    purl.qualifiers["channel"] = channel.substr(channel.rfind('/') + 1);
  if (url.host() != "conda.anaconda.org" && url.host() != "repo.anaconda.com")
    purl.qualifiers["repository_url"] = url.origin();
  return purl;
}

std::optional<Purl> npm_package(const Url& url) {
  static const std::regex package(R"(.*?/(?:(@[^/]+)/)?([^/@]+)/-/(?:@[^/]+/)?\2-(\d[^/]*)\.tgz)");
  if (!url.path().ends_with(".tgz")) return std::nullopt;
  const std::vector<std::string> parts = groups_of(location_of(url), package);
  if (parts.empty()) return std::nullopt;
  Purl purl{"npm", parts[1], parts[2], parts[3]};
  if (url.host() != "registry.npmjs.org" && url.host() != "registry.yarnpkg.com")
    purl.qualifiers["repository_url"] = url.origin();
  return purl;
}

// A branch whose name has a slash cannot be told from the path, and is taken to have none.
std::optional<Purl> github_file(const Url& url) {
  static const std::regex file(
      R"((?:raw\.githubusercontent\.com|media\.githubusercontent\.com/media)/([^/]+)/([^/]+)/)"
      R"((?:refs/(?:heads|tags)/)?([^/]+)/(.+))");
  static const std::regex on_site(
      R"(github\.com/([^/]+)/([^/]+)/(?:raw|blob)/(?:refs/(?:heads|tags)/)?([^/]+)/(.+))");
  static const std::regex asset(R"(github\.com/([^/]+)/([^/]+)/releases/download/(.+)/([^/]+))");
  static const std::regex archive(
      R"((?:codeload\.)?github\.com/([^/]+)/([^/]+)/(?:archive|zipball|tarball|zip|tar\.gz)/)"
      R"((?:refs/(?:heads|tags)/)?(.+?)(?:\.zip|\.tar\.gz)?())");
  if (url.host().find("github") == npos) return std::nullopt;
  for (const std::regex* pattern : {&file, &on_site, &asset, &archive}) {
    const std::vector<std::string> parts = groups_of(location_of(url), *pattern);
    if (parts.empty()) continue;
    Purl purl{"github", lower(parts[1]), lower(parts[2]), parts[3]};
    (pattern == &asset ? purl.qualifiers["file_name"] : purl.subpath) = parts[4];
    return purl;
  }
  return std::nullopt;
}

Purl hub_purl(const Resource& revision) {
  const auto [kind, repository] = cut(revision.repository, '/');
  const auto [owner, name] = cut(repository, '/');
  Purl purl{"huggingface", std::string(name.empty() ? "" : owner),
            std::string(name.empty() ? owner : name), percent_decode(revision.revision)};
  if (kind != "models")
    purl.qualifiers["repository_url"] =
        fmt::format("{}/{}", revision.protocol->names().origin, kind);
  return purl;
}

Purl generic_purl(const Mapping& mapping, const std::string& name) {
  Purl purl{.name = name, .qualifiers = {{"download_url", public_url(mapping.url)}}};
  if (mapping.sha256) purl.qualifiers["checksum"] = "sha256:" + mapping.sha256->hex();
  return purl;
}

void add_origin(Component& component, const Mapping& mapping) {
  component.sha256 = mapping.sha256;
  if (mapping.size) component.properties.emplace("size", std::to_string(*mapping.size));
  component.downloads = {public_url(mapping.url)};
  for (const Url& source : mapping.sources) {
    if (std::ranges::count(component.downloads, public_url(source)) == 0)
      component.downloads.push_back(public_url(source));
  }
}

}  // namespace

std::string Purl::str() const {
  std::string text = fmt::format("pkg:{}/{}{}{}", type, percent_encode(group, "/"),
                                 group.empty() ? "" : "/", percent_encode(name));
  if (!version.empty()) text += "@" + percent_encode(version);
  char separator = '?';
  for (const auto& [key, value] : qualifiers)
    text += fmt::format("{}{}={}", std::exchange(separator, '&'), key, percent_encode(value, ":/"));
  return subpath.empty() ? text : text + "#" + percent_encode(subpath, "/");
}

std::string public_url(const Url& url) {
  std::string path(url.path());
  // Anaconda's private channels are /t/TOKEN/CHANNEL.
  if (url.host().ends_with("anaconda.org") && path.starts_with("/t/"))
    path.erase(0, path.find('/', 3));
  if (!url.query().empty() && !has_secret_query(url.str()) && !is_stable_link(url))
    path += fmt::format("?{}", url.query());
  return fmt::format("{}{}", url.origin(), percent_encode(path, "%/?:@!$&'()*+,;="));
}

Component file_component(const Mapping& mapping) {
  Component component{.name = formats::file_name_of(mapping.url)};
  if (component.name.empty()) component.name = mapping.url.host();
  add_origin(component, mapping);
  if (const std::optional<Resource> file = resource_of(mapping.url);
      file && file->kind == Resource::Kind::file) {
    component.purl = hub_purl(*file);
    component.name = component.purl.subpath = file->path();
    return component;
  }
  for (const auto package : {python_package, conda_package, npm_package}) {
    if (const std::optional<Purl> purl = package(mapping.url)) {
      component.type = "library";
      component.name = purl->name;
      component.purl = *purl;
      return component;
    }
  }
  component.purl = github_file(mapping.url).value_or(generic_purl(mapping, component.name));
  return component;
}

Component hub_component(const Resource& revision) {
  const auto [kind, repository] = cut(revision.repository, '/');
  const Purl purl = hub_purl(revision);
  return {.type = kind == "models"     ? "machine-learning-model"
                  : kind == "datasets" ? "data"
                                       : "application",
          .name = purl.name,
          .purl = purl,
          .repository = fmt::format(
              "{}/{}", revision.protocol->names().origin,
              percent_encode(kind == "models" ? repository : revision.repository, "%/"))};
}

Component image_component(const Mapping& manifest, const oci::Name& name) {
  const std::string_view host = manifest.url.authority();
  const std::string path = name.repository.substr(name.repository.find("/v2/") + 3);
  const bool is_docker_hub = host == "registry-1.docker.io" || host == "index.docker.io";
  const std::string location = fmt::format("{}{}", is_docker_hub ? "docker.io" : host, path);
  Component component{.type = "container",
                      .name = location,
                      .purl = {.type = "oci",
                               .name = lower(path.substr(path.rfind('/') + 1)),
                               .qualifiers = {{"repository_url", location}}}};
  add_origin(component, manifest);
  if (!component.sha256) component.sha256 = name.digest();
  if (component.sha256) component.purl.version = oci::digest_text(*component.sha256);
  if (!name.digest()) component.purl.qualifiers["tag"] = name.reference;
  return component;
}

Component git_component(const Url& repository, const std::string& commit) {
  std::string_view path = trim(repository.path(), "/");
  if (path.ends_with(".git")) path.remove_suffix(4);
  if (repository_protocol_for(repository) != nullptr) {
    const Result<Resource> revision = parse_revision_name(fmt::format("hf://{}", path));
    if (revision) return hub_component(commit.empty() ? *revision : revision->at(commit));
  }
  const std::string name = percent_decode(path.substr(path.rfind('/') + 1));
  Component component{.type = "library",
                      .name = name.empty() ? std::string(repository.host()) : name,
                      .repository = public_url(repository)};
  component.purl = {.name = component.name, .version = commit};
  if (repository.host() == "github.com") {
    component.purl = {"github", lower(cut(path, '/').first), lower(name), commit};
  } else {
    component.purl.qualifiers["vcs_url"] =
        fmt::format("git+{}{}{}", component.repository, commit.empty() ? "" : "@", commit);
  }
  return component;
}

}  // namespace mm::cli::sbom
