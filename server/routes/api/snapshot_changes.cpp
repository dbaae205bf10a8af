#include "server/routes/api/snapshot_changes.h"

#include "server/policy/credentials.h"
#include "server/protocols/adapters.h"
#include "server/routes/driver/listings.h"

namespace mm::api {
namespace {

Task<Result<FileListing>> listing_of(const Services& services, const Mapping& snapshot) {
  const Resource commit = resource_of(snapshot.url)->at(snapshot.snapshot->commit);
  const Request request{.headers = own_credentials(snapshot.url, services.settings.upstream)};
  co_return co_await driver::read_listing(services, request, commit, driver::Reach::upstream);
}

const ListedEntry* file_in(const FileListing& listing, const std::string& path) {
  const auto found = listing.find(path);
  return found != listing.end() && found->second.is_file ? &found->second : nullptr;
}

Json changes_between(const FileListing& before, const FileListing& after) {
  std::map<std::string, Json> changes;
  for (const auto& [path, entry] : before) {
    if (entry.is_file && file_in(after, path) == nullptr) changes[path] = {{"change", "removed"}};
  }
  for (const auto& [path, entry] : after) {
    const ListedEntry* old = file_in(before, path);
    const bool is_same = old != nullptr && old->id == entry.id && old->size == entry.size &&
                         old->sha256 == entry.sha256;
    if (!entry.is_file || is_same) continue;
    changes[path] = {{"change", old == nullptr ? "added" : "changed"},
                     {"size", entry.size ? Json(*entry.size) : Json()},
                     {"sha256", hash_json(entry.sha256)}};
  }
  Json items = Json::array();
  for (auto& [path, change] : changes) {
    change["path"] = path;
    items.push_back(std::move(change));
  }
  return items;
}

}  // namespace

Task<Json> changed_files(const Services& services, const Mapping& before, const Mapping& after) {
  const Result<FileListing> old_listing = co_await listing_of(services, before);
  if (!old_listing) co_return Json();
  const Result<FileListing> new_listing = co_await listing_of(services, after);
  if (!new_listing) co_return Json();
  co_return co_await services.disk.run(changes_between, *old_listing, *new_listing);
}

}  // namespace mm::api
