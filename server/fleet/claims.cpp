#include "server/fleet/claims.h"

#include <fmt/format.h>
#include <spdlog/spdlog.h>

#include "server/store/versions.h"

namespace mm {

// A key that is redacted with this node's own secret means nothing to the others.
bool Claims::can_share(const std::string& key) const {
  return replica_.is_secret_shared() || !has_secret_query(key);
}

// The claim that an older node made under the former key of the same mapping, if any.
Result<std::optional<layout::Document>> Claims::former_claim(const std::string& key) {
  if (!has_secret_query(key)) return std::nullopt;
  const std::shared_ptr<const EffectiveMap> map = map_.current();
  const std::string_view stem = std::string_view(key).substr(0, key.find('?') + 1);
  for (const MappingTable* table : {&map->file->mappings, map->added.get()}) {
    for (auto item = table->items().lower_bound(stem);
         item != table->items().end() && item->first.starts_with(stem); ++item) {
      if (secrets_.redact(item->first) != key) continue;
      const std::optional<std::string> former = secrets_.former_key(item->first);
      if (former) return layout::read(bucket_, layout::claim(*former));
    }
  }
  return std::nullopt;
}

Result<std::optional<Sha256>> Claims::agreed_hash(const std::string& key,
                                                  const std::optional<Sha256>& proposal) {
  if (const std::optional<Sha256> held = replica_.hold_on(key)) return held;
  Result<std::optional<layout::Document>> claim = former_claim(key);
  const bool is_open = claim && !*claim && can_share(key);
  if (is_open && proposal && !bucket_.is_read_only()) {
    Result<layout::Document> standing =
        layout::read_or_create(bucket_, layout::claim(key), {{"sha256", proposal->hex()}});
    if (!standing) return standing.error();
    claim = std::optional(std::move(*standing));
  } else if (is_open) {
    claim = layout::read(bucket_, layout::claim(key));
  }
  if (!claim) return claim.error();
  if (!*claim) return proposal;
  const std::optional<Sha256> hash = Sha256::from_hex((*claim)->text("sha256"));
  if (!hash) return (*claim)->damaged();
  return hash;
}

// Does nothing if the key has learned a hash from the ledger meanwhile.
Result<void> Claims::learn_first(const std::string& key, const Sha256& sha256) {
  MM_TRY(store_.catalog().write(Durability::relaxed, [&](Database& database) {
    if (!versions::record_of_key(database, {key}).learned)
      membership::settle(database, key, sha256, wall_time());
  }));
  store_.invalidate(key);
  return {};
}

Result<std::optional<Sha256>> Claims::fetch_claim(const std::string& key) {
  Result<std::optional<Sha256>> hash = agreed_hash(key, std::nullopt);
  if (hash && *hash) MM_TRY(learn_first(key, **hash));
  if (hash && !*hash && !can_share(key)) {
    return Error{Errc::forbidden,
                 "without the fleet's key, this mirror cannot look up the fleet's hash for a URL "
                 "whose query may hold a secret",
                 "pin its sha256"};
  }
  return hash;
}

Result<void> Claims::claim(const std::string& key, const Sha256& sha256) {
  const Result<std::optional<Sha256>> hash = agreed_hash(key, sha256);
  if (!hash) return hash.error();
  if (*hash == sha256) return {};
  MM_TRY(learn_first(key, **hash));
  return claimed_otherwise(**hash);
}

Result<std::vector<Claims::UnsettledKey>> Claims::unsettled_keys() const {
  const Result<std::map<std::string, Sha256>> unsettled =
      store_.catalog().read(membership::unsettled);
  if (!unsettled) return unsettled.error();
  std::vector<UnsettledKey> questions;
  for (const auto& [key, own] : *unsettled) {
    const bool pinned = is_pinned(key, own);
    // An old map file must not undo a later change. The key is skipped until the pin is removed.
    const bool is_outdated = pinned && replica_.has_moved_on(key, own) && !is_added(key);
    if (is_outdated || (pinned && bucket_.is_read_only())) continue;
    questions.push_back({key, own, pinned});
  }
  return questions;
}

Result<std::size_t> Claims::waiting() const {
  const Result<std::vector<UnsettledKey>> questions = unsettled_keys();
  if (!questions) return questions.error();
  return questions->size();
}

Result<void> Claims::settle() {
  const Result<std::vector<UnsettledKey>> questions = unsettled_keys();
  if (!questions) return questions.error();
  Result<void> outcome;
  for (const UnsettledKey& question : *questions) {
    // An admin's change is under way, and will settle the key itself.
    if (store_.is_held(question.key)) continue;
    Result<void> settled = settle(question);
    if (!settled && is_outage(settled.error())) return settled;
    if (!settled) outcome = settled;
  }
  return outcome;
}

Result<void> Claims::settle(const UnsettledKey& question) {
  const std::string& key = question.key;
  // The key may have been settled while earlier keys were being handled.
  const Result<std::optional<Sha256>> own = store_.catalog().read(membership::unsettled_hash, key);
  if (!own) return own.error();
  if (*own != question.own) return {};
  Result<std::optional<Sha256>> hash =
      agreed_hash(key, bucket_.is_read_only() ? std::nullopt : *own);
  if (!hash) return hash.error();
  if (!*hash) return {};

  if (*hash != *own && question.is_pinned)
    return replica_.hold(key, **own, *hash, [&] { return is_pinned(key, **own); });
  MM_TRY(store_.catalog().write(Durability::relaxed, [&](Database& database) {
    if (membership::unsettled_hash(database, key) == *own)
      membership::settle(database, key, *hash, wall_time());
  }));
  if (*hash == *own) return {};
  store_.invalidate(key);
  const std::string detail = fmt::format("the fleet's {} takes the place of this node's {}",
                                         (*hash)->hex(), (*own)->hex());
  spdlog::warn("{}: {}", key, detail);
  return store_.note_event(EventKind::changed, key, detail);
}

bool Claims::is_added(const std::string& key) const {
  const std::shared_ptr<const EffectiveMap> map = map_.current();
  return map->added->find(key) != nullptr && map->file->mappings.find(key) == nullptr;
}

bool Claims::is_pinned(const std::string& key, const Sha256& sha256) const {
  const std::shared_ptr<const EffectiveMap> map = map_.current();
  if (const Mapping* mapping = map->find(key)) return mapping->sha256 == sha256;
  const Mapping* mapping = map->find_by_pin(sha256);
  return mapping != nullptr && secrets_.redact(mapping->url.str()) == key;
}

}  // namespace mm
