#include "server/policy/dependents.h"

#include <algorithm>
#include <boost/algorithm/string/classification.hpp>
#include <boost/algorithm/string/split.hpp>
#include <set>

#include "common/encoding.h"
#include "common/text.h"
#include "server/policy/replies.h"
#include "server/policy/stable_links.h"
#include "server/protocols/git/git.h"
#include "server/protocols/git/names.h"
#include "server/protocols/lfs/lfs.h"
#include "server/protocols/oci/names.h"

namespace mm {
namespace {

bool is_as_recorded(const Mapping& mapping) {
  return mapping.sources.empty() && mapping.note.empty() && mapping.path.empty();
}

bool is_package(std::string_view name) {
  static constexpr auto endings =
      std::to_array<std::string_view>({".whl", ".tar.gz", ".tgz", ".zip", ".conda", ".tar.bz2"});
  return std::ranges::any_of(endings, [&](auto ending) { return name.ends_with(ending); });
}

// A resolver may choose any version in a new index.
std::vector<Url> packages_of(const RecordedReply& index, const Mappings& mappings) {
  const std::string body = index.text.value_or("");
  const Url& url = index.key.url;
  if (!is_package_index(url) && body.find("\"dist-tags\"") == npos) return {};
  std::set<std::string> names;
  boost::split(names, body, boost::is_any_of("\"'/#?<>\\"));
  // A conda index is compressed, and its packages are beside it.
  const std::string folder =
      url.last_segment().empty() ? url.str() : url.resolve(".").value().str();
  const bool is_conda = url.last_segment().find("repodata") != npos;
  std::vector<Url> packages;
  for (const Mapping* mapping : mappings) {
    std::string name = percent_decode(mapping->url.last_segment());
    if (name.ends_with(".metadata")) name.resize(name.rfind('.'));
    if (is_as_recorded(*mapping) && is_package(name) &&
        (is_conda ? mapping->url.str().starts_with(folder) : names.contains(name)))
      packages.push_back(mapping->url);
  }
  return packages;
}

std::set<std::string> ids_in(const git::Refs& refs, std::string_view prefix) {
  std::set<std::string> ids;
  for (const auto& [name, ref] : refs) {
    if (name.starts_with(prefix)) ids.insert(ref.id);
  }
  return ids;
}

// A clone wants every branch and tag, new ones too. Any other fetch wants the refs that it names.
std::set<std::string> moved_wants(const git::PackName& pack, const git::Refs& before,
                                  const git::Refs& after) {
  if (pack.depth == 0 && pack.wants == ids_in(before, "")) return ids_in(after, "");
  std::set<std::string> wants = pack.wants;
  for (const auto& [name, ref] : before) wants.erase(ref.id);
  for (const auto& [name, ref] : before) {
    const bool only_came_along = pack.has_tags && pack.wants.contains(ref.peeled);
    if (!only_came_along && pack.wants.contains(ref.id) && after.contains(name))
      wants.insert(after.at(name).id);
  }
  return wants;
}

git::Refs refs_of(const RecordedReply* reply) {
  const Result<git::Refs> refs =
      git::refs_in_text(reply != nullptr ? reply->text.value_or("") : "");
  return refs ? *refs : git::Refs();
}

// A Name of another kind if the mapping is not of a manifest.
oci::Name image_of(const Mapping& mapping) {
  return oci::Name::parse(mapping.url).value_or(oci::Name());
}

void add_reachable(const Sha256& root, const Manifests& manifests, std::set<Sha256>& reached) {
  for (std::vector<Sha256> unread = {root}; !unread.empty();) {
    const auto manifest = manifests.find(unread.back());
    const bool is_new = reached.insert(unread.back()).second;
    unread.pop_back();
    if (!is_new || manifest == manifests.end()) continue;
    for (const oci::Descriptor& blob : manifest->second.blobs) reached.insert(blob.digest);
    for (const oci::Descriptor& member : manifest->second.manifests)
      unread.push_back(member.digest);
  }
}

}  // namespace

void Dependents::add(Dependents others) {
  std::ranges::move(others.removed, std::back_inserter(removed));
  std::ranges::move(others.added, std::back_inserter(added));
}

Dependents dependents_of(const RecordedReply& before, const RecordedReply* after,
                         const Mappings& mappings) {
  if (const std::optional<git::Name> name = git::Name::parse(before.key.url)) {
    if (after == nullptr) return {lines_of(name->repository, mappings)};
    return dependents_of(name->repository, refs_of(&before), refs_of(after), mappings);
  }
  Dependents dependents{packages_of(before, mappings)};
  const Replies only = {{before.key.name(), {.key = before.key, .has_links = before.has_links}}};
  for (const Mapping* mapping : mappings) {
    if (is_stable_link(mapping->url) && reply_with_link(only, mapping->url) != nullptr)
      dependents.removed.push_back(mapping->url);
  }
  return dependents;
}

Dependents dependents_of(std::string_view repository, const git::Refs& before,
                         const git::Refs& after, const Mappings& mappings) {
  Dependents dependents;
  for (const Mapping* mapping : mappings) {
    std::optional<git::PackName> pack = git::PackName::parse(mapping->url);
    if (!pack || pack->repository != repository) continue;
    // Such a fetch may have named its commit rather than a branch, and then still needs this pack.
    const bool may_be_by_id = pack->depth != 0 && !pack->has_tags && pack->wants.size() == 1;
    pack->wants = moved_wants(*pack, before, after);
    pack->settle_tags(after);
    if (pack->urls() == std::vector{mapping->url}) continue;
    if (!may_be_by_id) dependents.removed.push_back(mapping->url);
    for (const Url& url : pack->urls()) dependents.added.push_back({.url = url});
  }
  if (dependents.removed.empty()) return dependents;
  for (const Url& url : lines_of(repository, mappings)) {
    if (lfs::object_at(url)) dependents.removed.push_back(url);
  }
  return dependents;
}

std::vector<Url> lines_of(std::string_view repository, const Mappings& mappings) {
  const std::string stored = git::stored_prefix(repository);
  const std::string objects = lfs::objects_prefix(repository);
  std::vector<Url> urls;
  for (const Mapping* mapping : mappings) {
    const std::string& url = mapping->url.str();
    if (url.starts_with(stored) || (url.starts_with(objects) && is_as_recorded(*mapping)))
      urls.push_back(mapping->url);
  }
  return urls;
}

std::optional<std::string> repository_pinned_by(const Mapping& mapping) {
  if (mapping.reply) {
    const std::optional<git::Name> name = git::Name::parse(mapping.reply->key.url);
    return name ? std::optional(name->repository) : std::nullopt;
  }
  const std::optional<Resource> revision = resource_of(mapping.url);
  if (!mapping.snapshot || !revision) return std::nullopt;
  const std::string repository = git::repository_of(*revision);
  const std::optional<Resource> branch = git::hub_branch_of(repository);
  return branch && branch->name() == revision->name() ? std::optional(repository) : std::nullopt;
}

std::vector<Sha256> manifests_beside(const Url& url, const Mappings& mappings) {
  const oci::Name own = oci::Name::parse(url).value_or(oci::Name());
  std::vector<Sha256> hashes;
  for (const Mapping* mapping : mappings) {
    const oci::Name name = image_of(*mapping);
    if (own.kind == oci::Name::Kind::manifest && name.kind == own.kind &&
        name.repository == own.repository)
      hashes.push_back(mapping->sha256.value_or(Sha256()));
  }
  return hashes;
}

std::vector<Url> dependents_of(const Mapping& manifest, const Manifests& manifests,
                               const Mappings& mappings) {
  const oci::Name own = image_of(manifest);
  if (own.kind != oci::Name::Kind::manifest) return {};
  std::set<Sha256> parts;
  add_reachable(manifest.sha256.value_or(Sha256()), manifests, parts);
  Mappings beside;
  std::ranges::copy_if(mappings, std::back_inserter(beside), [&](const Mapping* other) {
    return image_of(*other).repository == own.repository && other->url != manifest.url;
  });

  std::set<Sha256> kept;
  bool is_last_tag = !own.digest();
  for (const Mapping* other : beside) {
    const oci::Name name = image_of(*other);
    const Sha256 digest = other->sha256.value_or(Sha256());
    if (name.kind != oci::Name::Kind::manifest) continue;
    if (!name.digest()) is_last_tag = false;
    if (!name.digest() || !parts.contains(digest)) add_reachable(digest, manifests, kept);
  }
  const bool knows_all =
      std::ranges::all_of(manifests_beside(manifest.url, mappings),
                          [&](const Sha256& each) { return manifests.contains(each); });
  std::vector<Url> unused;
  for (const Mapping* other : beside) {
    const std::optional<Sha256> digest = image_of(*other).digest();
    if (digest && is_as_recorded(*other) &&
        (knows_all ? parts.contains(*digest) && !kept.contains(*digest) : is_last_tag))
      unused.push_back(other->url);
  }
  return unused;
}

}  // namespace mm
