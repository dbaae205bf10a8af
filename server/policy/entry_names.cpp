#include "server/policy/entry_names.h"

#include <fmt/format.h>

#include <optional>

#include "common/text.h"
#include "config/snapshot.h"
#include "server/policy/map_review.h"
#include "server/protocols/adapters.h"
#include "server/protocols/git/names.h"
#include "server/protocols/lfs/lfs.h"
#include "server/protocols/oci/names.h"

namespace mm {
namespace {

// As `docker pull` takes it.
std::string image_repository(const Url& url, const oci::Name& name) {
  const std::string_view origin = url.origin();
  const std::string_view host = origin.substr(origin.find("://") + 3);
  const std::string_view path = std::string_view(name.repository).substr(origin.size() + 3);
  return fmt::format("{}{}", host == "registry-1.docker.io" ? "docker.io" : host, path);
}

EntryName name_in_image(const Url& url, const oci::Name& name) {
  const std::string repository = image_repository(url, name);
  const std::optional<Sha256> digest = name.digest();
  if (!digest) return {EntryName::Kind::image, fmt::format("{}:{}", repository, name.reference)};
  return {EntryName::Kind::image, repository,
          fmt::format("{} {}", name.kind == oci::Name::Kind::blob ? "blob" : "manifest",
                      abbreviated(digest->hex()))};
}

std::string pack_label(const git::PackName& pack) {
  return fmt::format(
      "{} of {}{}", pack.depth == 0 ? "history" : "shallow history",
      abbreviated(*pack.wants.begin()),
      pack.wants.size() == 1 ? "" : fmt::format(" and {} more", pack.wants.size() - 1));
}

}  // namespace

std::string EntryName::str() const {
  return part.empty() ? whole : fmt::format("{} ({})", whole, part);
}

EntryName entry_name_of(const Mapping& mapping) {
  using Kind = EntryName::Kind;
  const Url& url = mapping.url;
  if (mapping.snapshot) return {Kind::snapshot, name_of(mapping)};
  if (mapping.reply) return entry_name_of(*mapping.reply);
  if (const std::optional<Resource> file = resource_of(url);
      file && file->kind == Resource::Kind::file && file->is_at_commit())
    return {Kind::snapshot, file->name(), file->path()};
  if (const std::optional<oci::Name> image = oci::Name::parse(url);
      image && (image->kind == oci::Name::Kind::manifest || image->kind == oci::Name::Kind::blob))
    return name_in_image(url, *image);
  if (const std::optional<git::PackName> pack = git::PackName::parse(url))
    return {Kind::repository, git_repository_of(url), pack_label(*pack)};
  if (const std::optional<lfs::Object> object = lfs::object_at(url);
      object && !git_repository_of(url).empty())
    return {Kind::repository, git_repository_of(url),
            "LFS object " + abbreviated(object->oid.hex())};
  return {Kind::file, shown(url)};
}

EntryName entry_name_of(const RecordedReply& reply) {
  const ReplyKey& key = reply.key;
  if (git::Name::parse(key.url).value_or(git::Name()).kind == git::Name::Kind::refs) {
    return {EntryName::Kind::repository, git_repository_of(key.url),
            key.url.query().empty() ? "" : fmt::format("refs with {}", key.url.query())};
  }
  const std::string request = fmt::format("{} {}", key.method, key.url.str());
  return {EntryName::Kind::reply,
          fmt::format("{} {}{}", key.method, shown(key.url), key.name().substr(request.size()))};
}

std::string git_repository_of(const Url& url) {
  const std::optional<git::Name> name = git::Name::parse(url);
  const std::size_t endpoint = url.str().find("/info/lfs/");
  if (!name && endpoint == npos) return "";
  std::string repository = name ? name->repository : url.str().substr(0, endpoint);
  if (repository.ends_with(".git")) repository.resize(repository.rfind('.'));
  return repository;
}

std::string abbreviated(std::string_view id) { return std::string(id.substr(0, 12)); }

}  // namespace mm
