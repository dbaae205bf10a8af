#include "server/mirror/live_map.h"

#include <spdlog/spdlog.h>

#include "server/mirror/mapping_record.h"
#include "server/store/added_mappings.h"

namespace mm {

std::shared_ptr<const MapInForce> LiveMap::current() const {
  const std::scoped_lock lock(mutex_);
  return current_;
}

bool LiveMap::is_mapped(const std::string& key) const {
  const Result<Url> url = key.starts_with(hub_origin) ? Url::parse(key) : Url();
  const std::optional<HubPath> path = url ? HubPath::of(*url) : std::nullopt;
  const std::scoped_lock lock(mutex_);
  if (key.starts_with("sha256:")) {
    const std::optional<Sha256> pin = Sha256::from_hex(cut(key, ':').second);
    return pin && current_->find_by_pin(*pin) != nullptr;
  }
  return current_->find(key) != nullptr || concealed_keys_.contains(key) ||
         (path && current_->find_snapshot(*path) != nullptr);
}

Result<void> LiveMap::open(UrlMap file) {
  const Result<std::vector<std::string>> records = store_.catalog().read(added_mappings::all);
  if (!records) return records.error();
  MappingTable added;
  for (const std::string& record : *records) {
    Result<Mapping> mapping = read_record(record, secrets_);
    const Result<void> put = mapping ? added.put(std::move(*mapping)) : mapping.error();
    if (!put) spdlog::error("a mapping in the catalog is not in force: {}", put.error().message());
  }
  publish({std::make_shared<UrlMap>(std::move(file)),
           std::make_shared<MappingTable>(std::move(added))});
  return {};
}

void LiveMap::replace_file(UrlMap file) {
  const std::scoped_lock lock(changing_);
  publish({std::make_shared<UrlMap>(std::move(file)), current()->added});
}

Result<void> LiveMap::put(const Mapping& mapping) { return amend({.put = {mapping}}); }

Result<void> LiveMap::erase(const Url& url) { return amend({.erased = {url}}); }

Result<void> LiveMap::amend(const Amendment& amendment) {
  const std::scoped_lock lock(changing_);
  const std::shared_ptr<const MapInForce> before = current();
  const auto added = std::make_shared<MappingTable>(*before->added);
  // All go first, since one may give its path to another.
  for (const Url& url : amendment.erased) added->erase(url.str());
  for (const Mapping& mapping : amendment.put) added->erase(mapping.url.str());
  for (const Mapping& mapping : amendment.put) MM_TRY(added->put(mapping));

  MM_TRY(store_.catalog().write(Durability::full, [&](Database& database) {
    for (const Url& url : amendment.erased)
      added_mappings::erase(database, secrets_.conceal(url.str()), wall_time());
    for (const Mapping& mapping : amendment.put) {
      added_mappings::put(database, secrets_.conceal(mapping.url.str()),
                          record_of(mapping, secrets_), wall_time());
    }
    if (amendment.alongside) amendment.alongside(database);
  }));
  publish({before->file, added});
  return {};
}

void LiveMap::publish(MapInForce map) {
  std::set<std::string> concealed;
  for (const MappingTable* table : {&map.file->mappings, map.added.get()}) {
    for (const auto& [url, mapping] : table->items()) {
      if (has_secret_query(url)) concealed.insert(secrets_.conceal(url));
    }
  }
  // Swapped, so that the old map is freed outside the lock.
  auto next = std::make_shared<const MapInForce>(std::move(map));
  const std::scoped_lock lock(mutex_);
  current_.swap(next);
  concealed_keys_.swap(concealed);
  store_.note_map_changed();
}

}  // namespace mm
