#include "server/mirror/map/live_map.h"

#include <spdlog/spdlog.h>

#include "server/mirror/map/mapping_record.h"
#include "server/mirror/map/stored_bans.h"
#include "server/protocols/adapters.h"
#include "server/store/added_mappings.h"
#include "server/store/detached.h"

namespace mm {

std::string id_of_key(std::string_view key) { return Sha256::of(key).hex().substr(0, 24); }

std::shared_ptr<const EffectiveMap> LiveMap::current() const {
  const std::scoped_lock lock(mutex_);
  return current_;
}

std::shared_ptr<const EffectiveMap> LiveMap::for_clients() const {
  const std::scoped_lock lock(mutex_);
  return for_clients_;
}

bool LiveMap::is_mapped(const std::string& key) const {
  const std::optional<Resource> path = resource_of_key(key);
  const std::scoped_lock lock(mutex_);
  if (key.starts_with("sha256:")) {
    const std::optional<Sha256> pin = Sha256::from_hex(cut(key, ':').second);
    return pin && current_->find_by_pin(*pin) != nullptr;
  }
  return current_->find(key) != nullptr || redacted_keys_.contains(key) ||
         (path && current_->find_snapshot(*path) != nullptr);
}

Result<void> LiveMap::check_not_banned(std::string_view key,
                                       const std::optional<Sha256>& sha256) const {
  if (key.starts_with(detached_prefix)) key.remove_prefix(detached_prefix.size());
  const std::shared_ptr<const EffectiveMap> map = current();
  const Ban* ban = map->bans->find(key, sha256);
  return ban != nullptr ? ban->denial() : Result<void>();
}

void LiveMap::note_allowed(const EffectiveMap& map, const Sha256& sha256) {
  constexpr std::size_t most_remembered = 100'000;
  const std::scoped_lock lock(mutex_);
  if (allowed_hashes_.size() >= most_remembered) allowed_hashes_.erase(allowed_hashes_.begin());
  if (&map == for_clients_.get()) allowed_hashes_.insert(sha256);
}

bool LiveMap::is_known_allowed(const Sha256& sha256) const {
  const std::scoped_lock lock(mutex_);
  return allowed_hashes_.contains(sha256);
}

std::optional<Mapping> LiveMap::with_id(const std::string& id) {
  const std::scoped_lock lock(ids_mutex_);
  const std::shared_ptr<const EffectiveMap> map = current();
  if (!urls_by_id_) {
    urls_by_id_.emplace();
    for (const MappingTable* table : {&map->file->mappings, map->added.get()}) {
      for (const auto& [url, mapping] : table->items())
        urls_by_id_->emplace(id_of_key(secrets_.redact(url)), url);
    }
  }
  const auto found = urls_by_id_->find(id);
  const Mapping* mapping = found != urls_by_id_->end() ? map->find(found->second) : nullptr;
  return mapping != nullptr ? std::optional(*mapping) : std::nullopt;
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
  Result<Bans> bans = load_bans(store_);
  if (!bans) return bans.error();
  publish({std::make_shared<UrlMap>(std::move(file)), added_.start_with(std::move(added)),
           std::make_shared<const Bans>(std::move(*bans))});
  return {};
}

void LiveMap::replace_file(UrlMap file) {
  const std::scoped_lock lock(changing_);
  publish({std::make_shared<UrlMap>(std::move(file)), current()->added, current()->bans});
}

Result<void> LiveMap::refresh_bans() {
  const std::scoped_lock one_at_a_time(refreshing_);
  const Result<ban_rows::Stamp> stamp = store_.catalog().read(ban_rows::stamp);
  if (!stamp) return stamp.error();
  if (*stamp == bans_stamp_ && current()->bans->empty() == (stamp->first == 0)) return {};
  Result<Bans> bans = load_bans(store_);
  if (!bans) return bans.error();
  std::unique_lock lock(changing_);
  const std::vector<Url> no_urls;
  publish({current()->file, current()->added, std::make_shared<const Bans>(std::move(*bans))},
          &no_urls);
  lock.unlock();
  MM_TRY(carry_out_bans(store_, *current()));
  bans_stamp_ = *stamp;
  return {};
}

Result<void> LiveMap::put(const Mapping& mapping) { return amend({.put = {mapping}}); }

Result<void> LiveMap::erase(const Url& url) { return amend({.erased = {url}}); }

Result<void> LiveMap::amend(const Amendment& amendment) {
  const std::scoped_lock lock(changing_);
  const std::shared_ptr<const EffectiveMap> before = current();
  const TableVersions::Change change{amendment.erased, amendment.put};
  Result<std::unique_ptr<MappingTable>> added = added_.draft(change);
  if (!added) return added.error();
  MM_TRY(store_.catalog().write(Durability::full, [&](Database& database) {
    for (const Url& url : amendment.erased)
      added_mappings::erase(database, secrets_.redact(url.str()), wall_time());
    for (const Mapping& mapping : amendment.put) {
      added_mappings::put(database, secrets_.redact(mapping.url.str()),
                          record_of(mapping, secrets_), wall_time());
    }
    if (amendment.alongside) amendment.alongside(database);
  }));
  std::vector<Url> changed = amendment.erased;
  for (const Mapping& mapping : amendment.put) changed.push_back(mapping.url);
  publish({before->file, added_.advance(std::move(*added), change), before->bans}, &changed);
  return {};
}

void LiveMap::publish(EffectiveMap map, const std::vector<Url>* changed) {
  std::set<std::string> redacted;
  if (changed == nullptr) {
    for (const MappingTable* table : {&map.file->mappings, map.added.get()}) {
      for (const auto& [url, mapping] : table->items()) {
        if (has_secret_query(url)) redacted.insert(secrets_.redact(url));
      }
    }
  }
  // Swapped, so that the old map and sets are freed outside the locks.
  auto next = std::make_shared<const EffectiveMap>(std::move(map));
  auto for_clients = is_file_only_ ? std::make_shared<const EffectiveMap>(EffectiveMap{
                                         next->file, std::make_shared<MappingTable>(), next->bans})
                                   : next;
  std::set<Sha256> allowed;
  const std::scoped_lock indexing(ids_mutex_);
  index_ids(*next, changed);

  const std::scoped_lock lock(mutex_);
  current_.swap(next);
  for_clients_.swap(for_clients);
  has_policy_ = current_->file->policy != nullptr;
  allowed_hashes_.swap(allowed);
  store_.note_map_changed();
  if (changed == nullptr) {
    redacted_keys_.swap(redacted);
    return;
  }
  for (const Url& url : *changed) {
    if (!has_secret_query(url.str())) continue;
    const std::string key = secrets_.redact(url.str());
    redacted_keys_.erase(key);
    if (current_->find(url.str()) != nullptr) redacted_keys_.insert(key);
  }
}

void LiveMap::index_ids(const EffectiveMap& map, const std::vector<Url>* changed) {
  if (changed == nullptr) urls_by_id_.reset();
  if (changed == nullptr || !urls_by_id_) return;
  for (const Url& url : *changed) {
    const std::string id = id_of_key(secrets_.redact(url.str()));
    urls_by_id_->erase(id);
    if (map.find(url.str()) != nullptr) urls_by_id_->emplace(id, url.str());
  }
}

}  // namespace mm
