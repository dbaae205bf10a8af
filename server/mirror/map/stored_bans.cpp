#include "server/mirror/map/stored_bans.h"

#include <map>
#include <vector>

#include "common/json.h"
#include "config/fields.h"
#include "server/protocols/redirects.h"
#include "server/store/ban_rows.h"
#include "server/store/detached.h"
#include "server/store/inventory.h"
#include "server/store/purge.h"

namespace mm {
namespace {

Error unreadable_ban() {
  // Going on without it would serve what has been banned.
  return {Errc::disk, "the catalog has a ban that cannot be read", "upgrade modelmirror"};
}

// The keys that the subject covers, and those that have only ever led to what it covers.
std::vector<std::string> keys_covered_by(Database& database, const Selector& subject) {
  std::map<std::string, bool> is_redirected;
  for (const inventory::Holding& holding : inventory::holdings(database)) {
    bool& always = is_redirected.try_emplace(holding.key, true).first->second;
    always = always && covers_any(subject, redirects_in(Headers::parse(holding.redirects)));
  }
  std::vector<std::string> keys;
  for (std::string& key : inventory::keys(database)) {
    if (key.starts_with(detached_prefix)) key.erase(0, detached_prefix.size());
    if (subject.covers(key) || is_redirected[key]) keys.push_back(std::move(key));
  }
  return keys;
}

Result<void> remove_keys_of(Store& store, const EffectiveMap& map, const Ban& ban) {
  const Result<std::vector<std::string>> keys = store.catalog().read(keys_covered_by, ban.subject);
  if (!keys) return keys.error();
  const Result<Purged> purged = purge(store, *keys);
  if (!purged) return purged.error();
  // A purge keeps a pinned file, but a pin of the banned model is no reason to.
  for (const Purged::Kept& file : purged->kept) {
    const Mapping* pin = map.find_by_pin(file.sha256);
    if (file.keys.empty() && pin != nullptr &&
        (ban.subject.covers(pin->url.str()) || std::ranges::count(*keys, pin->url.str()) != 0))
      MM_TRY(purge_file(store, file.sha256));
  }
  return {};
}

}  // namespace

std::string ban_record(const Ban& ban) {
  nlohmann::json hashes = nlohmann::json::array();
  for (const Sha256& sha256 : ban.hashes) hashes.push_back(sha256.hex());
  return dump_json({{"name", ban.subject.name()},
                    {"reason", ban.reason},
                    {"time", ban.time.time_since_epoch().count()},
                    {"hashes", hashes}});
}

Result<Ban> read_ban(const std::string& record) {
  Result<nlohmann::json> object = parse_json(record);
  if (!object || !object->is_object()) return unreadable_ban();
  Result<Selector> subject = Selector::parse(scalar_text((*object)["name"]));
  if (!subject) return unreadable_ban();
  Ban ban{std::move(*subject), scalar_text((*object)["reason"]),
          Time(Duration(parse_number(scalar_text((*object)["time"])).value_or(0)))};
  for (const nlohmann::json& text : (*object)["hashes"]) {
    const std::optional<Sha256> sha256 = Sha256::from_hex(scalar_text(text));
    if (!sha256) return unreadable_ban();
    ban.hashes.insert(*sha256);
  }
  return ban;
}

Result<Bans> load_bans(Store& store) {
  const Result<std::vector<ban_rows::Row>> rows = store.catalog().read(ban_rows::all);
  if (!rows) return rows.error();
  std::vector<Ban> bans;
  for (const ban_rows::Row& row : *rows) {
    Result<Ban> ban = read_ban(row.record);
    if (!ban) return ban.error();
    bans.push_back(std::move(*ban));
  }
  return Bans(std::move(bans));
}

Result<void> carry_out_bans(Store& store, const EffectiveMap& map) {
  const Result<std::vector<ban_rows::Row>> rows = store.catalog().read(ban_rows::all);
  if (!rows) return rows.error();
  for (const ban_rows::Row& row : *rows) {
    const Result<Ban> ban = read_ban(row.record);
    if (!ban) return ban.error();
    // For old bans too: a process may have stored such a file just before it saw the ban.
    for (const Sha256& sha256 : ban->hashes) MM_TRY(purge_file(store, sha256));
    if (row.is_carried_out) continue;
    MM_TRY(remove_keys_of(store, map, *ban));
    MM_TRY(store.catalog().write(Durability::relaxed, ban_rows::mark_carried_out, row.id));
  }
  return {};
}

}  // namespace mm
