#include <fmt/format.h>

#include <set>

#include "config/snapshot.h"
#include "server/mirror/map/other_maps.h"
#include "server/protocols/adapters.h"
#include "server/routes/api/call.h"
#include "server/routes/api/keys.h"
#include "server/store/acceptances.h"
#include "server/store/blob_refs.h"
#include "server/store/purge.h"
#include "server/store/versions.h"

namespace mm::api {
namespace {

// Every commit that the revision is known to have been at, and its own name.
Result<std::set<std::string>> revisions_of(const Call& call, const Resource& revision) {
  Store& store = call.services.store;
  const std::string key = revision.url().str();
  const Result<std::vector<std::string>> pins = store.catalog().read(acceptances::all_pins, key);
  const Result<std::vector<Sha256>> descriptions =
      pins ? store.catalog().read(versions::stored_hashes, key) : pins.error();
  if (!descriptions) return descriptions.error();
  std::set<std::string> names(pins->begin(), pins->end());
  names.insert({revision.revision, call.parameter("commit")});
  for (const Sha256& description : *descriptions) {
    const Result<std::string> text = read_text(store.blobs().path_of(description));
    const Result<std::string> commit = text ? revision.protocol->commit_in(*text) : text.error();
    if (commit) names.insert(*commit);
  }
  return names;
}

Result<std::vector<std::string>> keys_of_revision(const Call& call, const Resource& revision) {
  const Result<std::set<std::string>> revisions = revisions_of(call, revision);
  if (!revisions) return revisions.error();
  std::vector<std::string> keys;
  for (const std::string& prefix : revision.protocol->url_prefixes(revision)) {
    const auto found = call.services.store.catalog().read(blob_refs::keys_under, prefix);
    if (!found) return found.error();
    for (const std::string& key : *found) {
      const std::optional<Resource> path = resource_of_key(key);
      if (path && path->repository == revision.repository &&
          revisions->contains(path->description().revision))
        keys.push_back(key);
    }
  }
  return keys;
}

// Describes a file that was kept, with the URLs that have it or pin it.
Json kept_json(const Services& services, const Purged::Kept& file) {
  const std::shared_ptr<const EffectiveMap> map = services.map.current();
  std::set<std::string> urls(file.keys.begin(), file.keys.end());
  if (const Mapping* mapping = map->find_by_pin(file.sha256))
    urls.insert(services.secrets.redact(mapping->url.str()));
  return {{"sha256", file.sha256.hex()}, {"size", file.size}, {"urls", urls}};
}

// The name of the mapping that keeps this key.
std::string keeper_of(const EffectiveMap& map, const std::string& key) {
  const std::optional<Resource> path = resource_of_key(key);
  const Mapping* snapshot = path ? map.find_snapshot(*path) : nullptr;
  return snapshot != nullptr ? name_of(*snapshot) : key;
}

Result<void> check_only_cached(const Call& call, const std::vector<std::string>& keys) {
  const Result<bool> only_cached = call.flag("only_cached");
  if (!only_cached) return only_cached.error();
  if (!*only_cached) return {};
  for (const std::string& key : keys) {
    const Result<bool> may_be_mapped = may_be_mapped_elsewhere(call.services.store, key);
    if (!may_be_mapped) return may_be_mapped.error();
    if (*may_be_mapped) {
      return Error{Errc::conflict, "this was stored for a map file, which may still pin it",
                   "name that file with --map, or give --purge to remove it anyway"};
    }
  }
  return {};
}

// Whoever drops a line from one project's map does not mean to take the file from another.
Result<void> spare_other_maps(const Call& call, std::vector<std::string>& keys,
                              std::set<std::string>& keepers) {
  const Result<bool> spares = call.flag("spare_other_maps");
  if (!spares) return spares.error();
  if (!*spares) return {};
  const Services& services = call.services;
  const Result<eviction::IsMapped> is_needed =
      needs_of_other_maps(services.store, services.secrets, services.settings.map_file);
  if (!is_needed) return is_needed.error();
  if (std::erase_if(keys, *is_needed) != 0)
    keepers.insert(services.secrets.redact(call.parameter("url")));
  return {};
}

// Removes an old version of a URL, or without a URL, an upload. The bucket keeps its own copy.
Result<Response> remove_version(const Call& call) {
  const Result<PageRequest> page = call.page();
  const Result<std::optional<Sha256>> sha256 = page ? call.hash("sha256") : page.error();
  const Result<Purged> purged =
      sha256 ? purge_version(call.services.store, page->key, sha256->value_or(Sha256()))
             : sha256.error();
  if (!purged) return purged.error();
  Json kept = Json::array();
  for (const Purged::Kept& file : purged->kept) kept.push_back(kept_json(call.services, file));
  return json_response({{"url", page->key},
                        {"versions", purged->versions},
                        {"freed", purged->freed},
                        {"kept", kept},
                        {"still_mapped", Json::array()}});
}

// Removes all that is stored of a URL, or of a repository's revision.
Result<Response> remove_artifacts(const Call& call) {
  if (!call.parameter("sha256").empty()) return remove_version(call);
  const Services& services = call.services;
  const Result<Url> url = call.url();
  if (!url) return url.error();
  const std::string key = key_for(services.secrets, *url);
  const std::shared_ptr<const EffectiveMap> map = services.map.current();
  if (services.map.is_mapped(key)) {
    return Error{Errc::conflict,
                 fmt::format("{} is mapped, so its files are kept", keeper_of(*map, key)),
                 "remove the mapping first"};
  }

  const std::optional<Resource> revision =
      is_revision_name(call.parameter("url")) ? resource_of(*url) : std::nullopt;
  Result<std::vector<std::string>> keys = std::vector{key};
  if (revision) keys = keys_of_revision(call, *revision);
  if (!keys) return keys.error();
  std::set<std::string> keepers;
  std::erase_if(*keys, [&](const std::string& each) {
    const bool stays = services.map.is_mapped(each);
    if (stays) keepers.insert(keeper_of(*map, each));
    return stays;
  });
  MM_TRY(spare_other_maps(call, *keys, keepers));
  MM_TRY(check_only_cached(call, *keys));

  const Result<Purged> purged = purge(services.store, *keys);
  if (!purged) return purged.error();
  for (const std::string& each : *keys) {
    if (services.fleet != nullptr) MM_TRY(services.fleet->replica().purge(each));
  }
  if (services.fleet != nullptr) MM_TRY(services.fleet->replica().purge_former(*url));
  Json kept = Json::array();
  for (const Purged::Kept& file : purged->kept) kept.push_back(kept_json(services, file));
  return json_response({{"url", revision ? revision->name() : key},
                        {"versions", purged->versions},
                        {"freed", purged->freed},
                        {"kept", kept},
                        {"still_mapped", keepers}});
}

}  // namespace

Routes removal_routes() {
  return {{"DELETE", "/artifacts", on_worker<remove_artifacts>, Sharing::changes}};
}

}  // namespace mm::api
