#include "server/fleet/replica.h"

#include <spdlog/spdlog.h>

#include "common/crypto.h"
#include "common/json.h"
#include "config/fields.h"
#include "server/fleet/fleet_key.h"
#include "server/mirror/map/mapping_record.h"
#include "server/store/purge.h"
#include "server/store/upload_queue.h"
#include "server/store/versions.h"

namespace mm {
namespace {

using layout::Json;

// Each is followed by a key.
const std::string mapping_prefix = "mapping:";
const std::string hold_prefix = "hold:";
const std::string purge_prefix = "purge:";
// Only the latest repair request is kept, so that these do not grow the ledger.
const std::string mend_name = "mend";

// Read-only nodes lack the secret, so they use the part of the mapping that has no secrets.
std::string value_of(const Mapping& mapping, const Secrets& secrets, bool shows_url) {
  Json value = Json::object();
  if (has_secrets(mapping)) value["sealed"] = record_of(mapping, secrets);
  if (shows_url) {
    Mapping shown = mapping;
    std::erase_if(shown.sources, [](const Url& url) { return has_secret_query(url.str()); });
    // With no source left, the URL would become its own source, which the mapping ruled out.
    if (shown.sources.empty() && !mapping.sources.empty())
      shown.sources = {redacted(mapping.sources.front(), secrets)};
    value["mapping"] = json_of(shown);
  }
  return dump_json(value);
}

// Nothing if this node can read no part of the mapping.
Result<std::optional<Mapping>> mapping_in(Json value, const Secrets& secrets) {
  if (!value.is_object()) return std::nullopt;
  std::optional<std::string> json = secrets.unseal(scalar_text(value["sealed"]));
  if (!json && value.contains("mapping")) json = dump_json(value["mapping"]);
  if (!json) return std::nullopt;
  Result<Mapping> mapping = parse_mapping(*json, "");
  if (mapping) return std::optional(std::move(*mapping));
  return Error{Errc::bucket,
               "the ledger has a mapping that cannot be read: " + mapping.error().cause,
               "upgrade this node", 200};
}

std::vector<std::string> earlier_in(const Json& hold) {
  std::vector<std::string> hashes;
  if (const Json* earlier = hold.is_object() ? find_field(hold, "earlier") : nullptr) {
    for (const Json& hash : *earlier) hashes.push_back(scalar_text(hash));
  }
  return hashes;
}

std::string hold_of(const Sha256& sha256, const Json& present,
                    const std::optional<Sha256>& replaced) {
  constexpr std::size_t max_earlier = 16;
  std::vector<std::string> earlier = earlier_in(present);
  std::erase(earlier, sha256.hex());
  if (replaced && replaced != sha256) earlier.push_back(replaced->hex());
  if (earlier.size() > max_earlier) earlier.erase(earlier.begin());
  return dump_json({{"sha256", sha256.hex()}, {"earlier", earlier}});
}

std::optional<Sha256> hash_in(const Json& value) {
  const Json* hash = value.is_object() ? find_field(value, "sha256") : nullptr;
  return hash != nullptr ? Sha256::from_hex(scalar_text(*hash)) : std::nullopt;
}

Json parsed(const std::string& value) { return Json::parse(value, nullptr, false); }

}  // namespace

Replica::Replica(Bucket& bucket, Store& store, const Secrets& secrets, LiveMap& map,
                 BadBlobs& bad_blobs)
    : bucket_(bucket),
      store_(store),
      secrets_(secrets),
      map_(map),
      bad_blobs_(bad_blobs),
      ledger_(bucket, [this](const membership::LedgerCopy& changes) { return apply(changes); }) {}

std::string Replica::name_for(const Url& url) const {
  return name_in_ledger(mapping_prefix + secrets_.redact(url.str()));
}

std::string Replica::hold_name(const std::string& key) const {
  return name_in_ledger(hold_prefix + key);
}

std::string Replica::name_in_ledger(const std::string& name) const {
  const std::scoped_lock lock(names_mutex_);
  const auto former = former_names_.find(name);
  return former == former_names_.end() ? name : former->second;
}

void Replica::note_former_names(const Ledger::Values& values) {
  const std::scoped_lock lock(names_mutex_);
  for (const auto& [name, value] : values) {
    const std::string current = secrets_.current_key(name);
    if (current == name) continue;
    former_names_[current] = name;
    if (value.empty()) former_names_.erase(current);
  }
}

Result<std::string> Replica::value_for(const Mapping& mapping) const {
  if (has_secrets(mapping) && !is_secret_shared_)
    return lacks_fleet_key("share a mapping whose query may hold a secret");
  return value_of(mapping, secrets_, name_for(mapping.url) == mapping_prefix + mapping.url.str());
}

Result<void> Replica::resume(const std::string& fleet, bool is_secret_shared) {
  is_secret_shared_ = is_secret_shared;
  Result<membership::LedgerCopy> copy = store_.catalog().read(membership::ledger);
  if (!copy) return copy.error();
  is_first_reading_ = copy->is_unread;
  note_former_names(copy->values);
  MM_TRY(ledger_.resume(std::move(*copy), bucket_.is_read_only() ? "" : fleet));
  is_first_reading_ = false;

  // The folder may have been changed while it ran without the bucket.
  LiveMap::Amendment amendment;
  for (const auto& [name, value] : ledger_.values()) {
    if (name.starts_with(mapping_prefix)) MM_TRY(apply_mapping(name, value, amendment));
  }
  if (!amendment.put.empty()) MM_TRY(map_.amend(amendment));
  return bucket_.is_read_only() ? Result<void>() : offer_own_mappings();
}

Result<void> Replica::offer_own_mappings() {
  return ledger_.append([this]() -> Result<Ledger::Values> {
    Ledger::Values offers;
    const std::shared_ptr<const EffectiveMap> map = map_.current();
    for (const auto& [url, mapping] : map->added->items()) {
      const std::string name = name_for(mapping->url);
      if (!ledger_.value(name).is_null()) continue;
      const Result<std::string> value = value_for(*mapping);
      if (value) offers[name] = *value;
      if (!value) spdlog::warn("{} stays on this node: {}", name, value.error().message());
    }
    return offers;
  });
}

Result<void> Replica::apply_mapping(const std::string& name, const std::string& value,
                                    LiveMap::Amendment& amendment) const {
  Result<std::optional<Mapping>> mapping =
      mapping_in(value.empty() ? ledger_.value(name) : parsed(value), secrets_);
  if (!mapping) return mapping.error();
  if (!*mapping) return {};
  const std::shared_ptr<const EffectiveMap> map = map_.current();
  const Mapping* present = map->added->find((*mapping)->url.str());
  if (value.empty()) {
    amendment.erased.push_back((*mapping)->url);
  } else if (present == nullptr || *present != **mapping) {
    if (present != nullptr && is_first_reading_)
      spdlog::warn("{}: the fleet's takes the place of this folder's", secrets_.current_key(name));
    amendment.put.push_back(std::move(**mapping));
  }
  return {};
}

Result<void> Replica::apply(const membership::LedgerCopy& changes) {
  LiveMap::Amendment amendment;
  std::map<std::string, std::optional<Sha256>> holds;
  std::vector<std::string> purges;
  note_former_names(changes.values);
  for (const auto& [name, value] : changes.values) {
    const std::string key = secrets_.current_key(cut(name, ':').second);
    if (name.starts_with(mapping_prefix)) MM_TRY(apply_mapping(name, value, amendment));
    if (name.starts_with(hold_prefix)) holds[key] = hash_in(parsed(value));
    if (name == mend_name) MM_TRY(mend(value));
    // Purges from before the folder joined do not apply to the files that it already has.
    if (name.starts_with(purge_prefix) && !is_first_reading_) purges.push_back(key);
  }
  // A ledger snapshot does not show that a purge also removed the key's claim.
  for (const std::string& key : purges) holds.try_emplace(key, hold_on(key));
  amendment.alongside = [&](Database& database) {
    for (const auto& [key, hash] : holds) {
      if (is_first_reading_ && hash &&
          versions::record_of_key(database, {key}).learned.value_or(*hash) != hash)
        spdlog::warn("{}: the fleet's {} takes the place of this folder's hash", key, hash->hex());
      membership::settle(database, key, hash, wall_time());
    }
    membership::amend_ledger(database, changes);
  };
  MM_TRY(map_.amend(amendment));

  for (const auto& [key, hash] : holds) store_.invalidate(key);
  for (const std::string& key : purges) {
    const Result<Purged> purged = map_.is_mapped(key) ? Purged() : mm::purge(store_, {key});
    if (!purged) spdlog::warn("{} stays on this node: {}", key, purged.error().message());
    store_.invalidate(key);
  }
  return {};
}

Result<bool> Replica::put(const Mapping& mapping, const Check& is_change) {
  const std::string key = secrets_.redact(mapping.url.str());
  bool is_new = false;
  Result<void> done = ledger_.append([&]() -> Result<Ledger::Values> {
    const std::shared_ptr<const EffectiveMap> map = map_.current();
    const Result<bool> verdict = is_change(*map);
    if (!verdict) return verdict.error();
    is_new = *verdict;
    if (!is_new) return Ledger::Values();
    // An entry that cannot be applied would stop every node.
    MM_TRY(MappingTable(*map->added).put(mapping));
    const Result<std::string> value = value_for(mapping);
    Result<Ledger::Values> changes = value ? hold_for(mapping) : value.error();
    if (changes) (*changes)[name_for(mapping.url)] = *value;
    return changes;
  });
  if (done) return is_new;

  if (mapping.sha256) take_back(key, *mapping.sha256);
  return done.error();
}

// A pin may be mistyped, so it becomes the fleet's hash only once its bytes have been seen.
Result<Ledger::Values> Replica::hold_for(const Mapping& mapping) {
  const std::string key = secrets_.redact(mapping.url.str());
  const std::optional<Sha256> held = hold_on(key);
  if (!mapping.sha256 || mapping.sha256 == held) return Ledger::Values();
  return store_.catalog().read([&](Database& database) {
    if (versions::record_of_key(database, {key}).learned != mapping.sha256) return Ledger::Values();
    return Ledger::Values{
        {hold_name(key), hold_of(*mapping.sha256, ledger_.value(hold_name(key)),
                                 held ? held : membership::previous_hash(database, key))}};
  });
}

// Undoes the hash that the key learned locally while fetching for a change that was then refused.
void Replica::take_back(const std::string& key, const Sha256& sha256) {
  std::ignore =
      store_.catalog().write(Durability::full, membership::take_back, key, sha256, wall_time());
  store_.invalidate(key);
}

Result<void> Replica::erase(const Url& url) {
  return ledger_.append([&] { return Ledger::Values{{name_for(url), ""}}; });
}

Result<void> Replica::withdraw(const Mapping& mapping) {
  return ledger_.append([&] {
    const std::shared_ptr<const EffectiveMap> map = map_.current();
    const Mapping* present = map->added->find(mapping.url.str());
    if (present == nullptr || *present != mapping) return Ledger::Values();
    return Ledger::Values{{name_for(mapping.url), ""}};
  });
}

Result<void> Replica::hold(const std::string& key, const Sha256& sha256,
                           const std::optional<Sha256>& replaced,
                           const std::function<bool()>& is_wanted) {
  return ledger_.append([&] {
    if (hold_on(key) == sha256 || !is_wanted()) return Ledger::Values();
    return Ledger::Values{
        {hold_name(key), hold_of(sha256, ledger_.value(hold_name(key)), replaced)}};
  });
}

Result<void> Replica::accept(const Acceptance& acceptance, const Check& is_change) {
  const std::string batch = random_hex(8);
  Result<void> done = ledger_.append([&]() -> Result<Ledger::Values> {
    const std::shared_ptr<const EffectiveMap> map = map_.current();
    MM_TRY(is_change(*map));
    Ledger::Values changes;
    // An entry that cannot be applied would stop every node.
    MappingTable table = *map->added;
    for (const Url& url : acceptance.erased) {
      table.erase(url.str());
      changes[name_for(url)] = "";
    }
    for (const Mapping& mapping : acceptance.put) {
      MM_TRY(table.put(mapping));
      const Result<std::string> value = value_for(mapping);
      if (!value) return value.error();
      changes[name_for(mapping.url)] = *value;
    }
    for (const auto& [key, sha256, replaced] : acceptance.holds) {
      if (hold_on(key) == sha256) continue;
      Json value = parsed(hold_of(sha256, ledger_.value(hold_name(key)), replaced));
      value["batch"] = batch;
      changes[hold_name(key)] = dump_json(value);
    }
    return changes;
  });
  if (done) return done;
  for (const Acceptance::Hold& hold : acceptance.holds) take_back(hold.key, hold.sha256);
  return done;
}

std::string Replica::batch_of(const std::string& key) const {
  const Json hold = ledger_.value(hold_name(key));
  return hold.contains("batch") ? scalar_text(hold["batch"]) : "";
}

std::optional<Sha256> Replica::hash_before(const std::string& key,
                                           const std::optional<Sha256>& present) const {
  if (const std::optional<Sha256> held = hold_on(key); held != present) return held;
  const std::vector<std::string> earlier = earlier_in(ledger_.value(hold_name(key)));
  return earlier.empty() ? std::nullopt : Sha256::from_hex(earlier.back());
}

bool Replica::has_moved_on(const std::string& key, const Sha256& from) const {
  return std::ranges::count(earlier_in(ledger_.value(hold_name(key))), from.hex()) != 0;
}

std::optional<Sha256> Replica::hold_on(const std::string& key) const {
  return hash_in(ledger_.value(hold_name(key)));
}

Result<void> Replica::purge(const std::string& key) {
  MM_TRY(bucket_.remove(layout::record(key)));
  MM_TRY(bucket_.remove(layout::claim(key)));
  // A new value each time, so that a snapshot shows it as a change.
  return ledger_.append([&] {
    return Ledger::Values{{hold_name(key), ""}, {purge_prefix + key, dump_json(random_hex(8))}};
  });
}

Result<void> Replica::purge_former(const Url& url) {
  const std::optional<std::string> key = secrets_.former_key(url.str());
  if (!key) return {};
  MM_TRY(bucket_.remove(layout::record(*key)));
  return bucket_.remove(layout::claim(*key));
}

Result<void> Replica::request_repair(const Sha256& sha256) {
  return ledger_.append([&] {
    return Ledger::Values{
        {mend_name, dump_json({{"sha256", sha256.hex()}, {"id", random_hex(8)}})}};
  });
}

Result<void> Replica::mend(const std::string& value) {
  const Sha256 sha256 = hash_in(parsed(value)).value_or(Sha256());
  const Result<std::optional<blob_rows::Row>> row = store_.catalog().read(blob_rows::find, sha256);
  if (!row) return row.error();
  if (!*row) return {};
  bad_blobs_.add(sha256);
  MM_TRY(store_.catalog().write(Durability::relaxed, upload_queue::mark_not_uploaded, sha256,
                                wall_time()));
  return {};
}

Result<std::set<Sha256>> hashes_in_ledger(Bucket& bucket) {
  Ledger ledger(bucket, [](const membership::LedgerCopy& /*changes*/) { return Result<void>(); });
  MM_TRY(ledger.resume({}, ""));
  std::set<Sha256> hashes;
  for (const auto& [name, text] : ledger.values()) {
    if (name == mend_name) continue;
    const Json value = parsed(text);
    if (const auto hash = hash_in(value.contains("mapping") ? value["mapping"] : value))
      hashes.insert(*hash);
  }
  return hashes;
}

}  // namespace mm
