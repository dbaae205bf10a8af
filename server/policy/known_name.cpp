#include "server/policy/known_name.h"

#include <fmt/format.h>

#include <algorithm>
#include <optional>

#include "common/encoding.h"
#include "common/query.h"
#include "common/text.h"
#include "server/protocols/adapters.h"
#include "server/protocols/git/git.h"
#include "server/protocols/git/names.h"
#include "server/protocols/lfs/lfs.h"
#include "server/protocols/oci/names.h"
#include "server/protocols/s3/s3.h"

namespace mm {
namespace {

using NameKind = KnownName::Kind;
constexpr std::size_t digits_shown = 12;

std::string without_revision(std::string_view name) { return std::string(cut(name, '@').first); }

std::string model_of_repository(const std::string& repository) {
  const std::optional<Resource> branch = git::hub_branch_of(repository);
  return branch ? without_revision(branch->name()) : repository;
}

std::optional<KnownName> name_as_image(const Url& url) {
  const std::optional<oci::Name> image = oci::Name::parse(url);
  if (!image || !image->is_download()) return std::nullopt;
  const std::size_t path_at = url.origin().size() + std::string_view("/v2").size();
  const std::string model = known_host(url.authority()) + image->repository.substr(path_at);
  KnownName known{NameKind::image, model, "", model};
  if (const std::optional<Sha256> digest = image->digest()) {
    known.part = fmt::format("{} {}", image->kind == oci::Name::Kind::blob ? "blob" : "manifest",
                             digest->hex().substr(0, digits_shown));
  } else if (image->kind == oci::Name::Kind::manifest) {
    known.name += ":" + printable(image->reference);
  } else {
    known.part = image->reference == "list" ? "tags" : "referrers";
  }
  return known;
}

std::string part_of_repository(const Url& url, git::Name::Kind kind) {
  if (kind == git::Name::Kind::refs)
    return std::string(trim("refs " + printable(query_value(url.query(), "prefix"))));
  const std::optional<git::PackName> pack = git::PackName::parse(url);
  if (!pack) return "";
  std::string part = "pack " + pack->wants.begin()->substr(0, digits_shown);
  if (pack->wants.size() > 1) part += fmt::format(" and {} more", pack->wants.size() - 1);
  if (pack->depth != 0) part += fmt::format(", depth {}", pack->depth);
  return part;
}

std::optional<KnownName> name_as_repository(const Url& url) {
  KnownName known{NameKind::repository};
  if (const std::size_t end = url.path().find("/info/lfs/"); end != npos) {
    const Result<Url> clone_url = Url::parse(url.str().substr(0, url.origin().size() + end));
    if (!clone_url) return std::nullopt;
    known.name = git::repository_at(*clone_url);
    const std::optional<lfs::Object> object = lfs::object_at(url);
    known.part = object ? "LFS object " + object->oid.hex().substr(0, digits_shown) : "LFS";
  } else if (const std::optional<git::Name> name = git::Name::parse(url)) {
    known.name = name->repository;
    known.part = part_of_repository(url, name->kind);
  } else {
    return std::nullopt;
  }
  known.model = model_of_repository(known.name);
  return known;
}

std::optional<KnownName> name_as_object(const Url& url) {
  const std::string_view host = url.host();
  if (!host.ends_with(".amazonaws.com") || !s3::adapter().serves(url)) return std::nullopt;
  // The bucket is in the host's name, or else it starts the path.
  std::size_t end = npos;
  for (const std::size_t at : {host.rfind(".s3."), host.rfind(".s3-")}) {
    if (at != npos && (end == npos || at > end)) end = at;
  }
  std::string name =
      fmt::format("s3:/{}{}{}", end == npos ? "" : "/", end == npos ? "" : host.substr(0, end),
                  without_controls(percent_decode(url.path())));
  std::string part;
  if (s3::adapter().is_call(url)) {
    if (!name.ends_with('/')) name += '/';
    name += without_controls(query_value(url.query(), "prefix"));
    part = "listing";
  } else if (const std::string version = query_value(url.query(), "versionId"); !version.empty()) {
    part = "version " + printable(version);
  }
  return KnownName{NameKind::object, name, part, name};
}

// Only the document that describes a revision stands for that revision.
KnownName name_as_file(const Url& url) {
  const RepositoryProtocol* protocol = repository_protocol_for(url);
  const std::optional<Url> usual = protocol != nullptr ? protocol->usual_url(url) : std::nullopt;
  const std::optional<Resource> resource = usual ? resource_of(*usual) : std::nullopt;
  if (!resource) return {NameKind::file, url.str(), "", url.str()};
  const std::string revision = resource->name();
  if (resource->description().url() == url)
    return {NameKind::revision, revision, "", without_revision(revision)};
  return {NameKind::file, url.str(), "", without_revision(revision)};
}

KnownName name_as_request(const Url& url) {
  for (const auto name_as : {name_as_repository, name_as_image, name_as_object}) {
    if (std::optional<KnownName> known = name_as(url)) return std::move(*known);
  }
  return name_as_file(url);
}

// The reply to a request of a protocol is named as a part of its image, repository or bucket.
std::optional<KnownName> name_as_reply(const Url& url, std::string_view request) {
  const std::size_t end = url.path().rfind("/modelmirror-reply/");
  if (end == npos) return std::nullopt;
  const auto [method, rest] = cut(request, ' ');
  const Result<Url> asked = Url::parse(
      request.empty() ? url.str().substr(0, url.origin().size() + end) : cut(rest, ' ').first);
  if (!asked) return std::nullopt;
  KnownName known = name_as_request(*asked);
  if (known.kind == NameKind::file || known.kind == NameKind::revision) {
    known.kind = NameKind::reply;
    known.name = asked->str();
    known.part = method.empty() ? "reply" : fmt::format("reply to {}", method);
  }
  return known;
}

}  // namespace

std::string KnownName::str() const {
  return part.empty() ? name : fmt::format("{} ({})", name, part);
}

KnownName known_name_of(const Url& url, std::string_view request) {
  std::optional<KnownName> reply = name_as_reply(url, request);
  KnownName known = reply ? std::move(*reply) : name_as_request(url);
  known.host = known_host(url.authority());
  return known;
}

KnownName known_name(std::string_view key, std::string_view request) {
  if (is_revision_name(key)) {
    if (const Result<Resource> revision = parse_revision_name(key))
      return known_name_of(revision->url());
  }
  if (const Result<Url> url = Url::parse(key)) return known_name_of(*url, request);
  return {NameKind::file, std::string(key), "", std::string(key)};
}

std::string repository_model(const Url& clone_url) {
  return model_of_repository(git::repository_at(clone_url));
}

std::string known_host(std::string_view host) {
  const bool is_docker_hub = host == "registry-1.docker.io" || host == "index.docker.io";
  return std::string(is_docker_hub ? "docker.io" : host);
}

}  // namespace mm
