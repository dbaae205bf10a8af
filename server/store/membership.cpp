#include "server/store/membership.h"

#include <fmt/format.h>

#include "server/store/detached.h"
#include "server/store/upload_queue.h"

namespace mm::membership {
namespace {

constexpr std::int64_t unread = -1;  // As a position in the ledger.

std::map<std::string, Sha256> hashes_by_key(Rows rows) {
  std::map<std::string, Sha256> hashes;
  while (rows.next()) hashes.emplace(rows.text(0), rows.sha256(1));
  return hashes;
}

}  // namespace

std::optional<FleetId> find(Database& database) {
  return database.query("SELECT fleet, location FROM membership").first<FleetId>();
}

void join(Database& database, const FleetId& fleet_id, Time now) {
  if (database.run("UPDATE membership SET location = ? WHERE fleet = ?", fleet_id.location,
                   fleet_id.fleet) != 0)
    return;
  database.run("DELETE FROM membership");
  database.run("DELETE FROM ledger");
  database.run("INSERT INTO membership VALUES (?, ?, ?)", fleet_id.fleet, fleet_id.location,
               unread);
  database.run(
      "INSERT OR IGNORE INTO unsettled SELECT key, sha256 FROM learned"
      " WHERE scope = '' AND instr(key, ?) != 1",
      detached_prefix);
  upload_queue::queue_all(database, now);
}

LedgerCopy ledger(Database& database) {
  const std::int64_t position = database.number("SELECT position FROM membership");
  LedgerCopy copy{.is_unread = position == unread};
  if (!copy.is_unread) copy.position = position;
  for (Rows rows = database.query("SELECT name, value FROM ledger"); rows.next();) {
    copy.values.emplace(rows.text(0), rows.text(1));
  }
  return copy;
}

void amend_ledger(Database& database, const LedgerCopy& changes) {
  database.run("UPDATE membership SET position = ?", changes.position);
  for (const auto& [name, value] : changes.values) {
    database.run("DELETE FROM ledger WHERE name = ?", name);
    if (!value.empty()) database.run("INSERT INTO ledger VALUES (?, ?)", name, value);
  }
}

void unsettle(Database& database, const std::string& key, const std::optional<Sha256>& previous) {
  if (key.starts_with(detached_prefix)) return;
  database.run("INSERT OR IGNORE INTO unsettled SELECT ?, ? FROM membership", key, previous);
}

std::optional<Sha256> previous_hash(Database& database, const std::string& key) {
  Rows rows = database.query("SELECT previous FROM unsettled WHERE key = ?", key);
  return rows.next() ? Sha256::from_hex(rows.text(0)) : std::nullopt;
}

void take_back(Database& database, const std::string& key, const Sha256& hash, Time now) {
  if (unsettled_hash(database, key) != hash) return;
  const std::optional<Sha256> previous = previous_hash(database, key);
  settle(database, key, previous, now);
  if (previous) unsettle(database, key, previous);
}

std::map<std::string, Sha256> unsettled(Database& database) {
  return hashes_by_key(database.query(
      "SELECT key, sha256 FROM unsettled JOIN learned USING (key) WHERE scope = ''"));
}

std::map<std::string, Sha256> settled(Database& database) {
  return hashes_by_key(
      database.query("SELECT key, sha256 FROM learned"
                     " WHERE scope = '' AND instr(key, ?) != 1"
                     " AND key NOT IN (SELECT key FROM unsettled)",
                     detached_prefix));
}

std::optional<Sha256> unsettled_hash(Database& database, const std::string& key) {
  return database
      .query("SELECT sha256 FROM unsettled JOIN learned USING (key) WHERE key = ? AND scope = ''",
             key)
      .first<Sha256>();
}

void settle(Database& database, const std::string& key, const std::optional<Sha256>& hash,
            Time now) {
  database.run("DELETE FROM unsettled WHERE key = ?", key);
  database.run("DELETE FROM learned WHERE key = ? AND scope = '' AND sha256 IS NOT ?", key, hash);
  if (hash) database.run("INSERT OR IGNORE INTO learned VALUES (?, '', ?, ?)", key, *hash, now);
}

void rename_key(Database& database, const std::string& from, const std::string& to) {
  for (const char* table : {"versions", "entries", "learned", "unsettled", "mappings", "drift"}) {
    database.run(fmt::format("UPDATE OR IGNORE {} SET key = ? WHERE key = ?", table), to, from);
  }
}

}  // namespace mm::membership
