#include "server/store/attention.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "server/store/blob_rows.h"
#include "server/store/detached.h"
#include "server/store/drift.h"

namespace mm::attention {
namespace {

// What a check for drift finds is in the drift table.
std::optional<Kind> raised_by(EventKind event) {
  switch (event) {
    case EventKind::map_broken: return Kind::map_broken;
    case EventKind::damaged: return Kind::damaged;
    case EventKind::fill_failed:
    case EventKind::drift_met: return Kind::fetch_failed;
    case EventKind::mismatch: return Kind::mismatch;
    case EventKind::wrong_source: return Kind::wrong_source;
    default: return std::nullopt;
  }
}

bool settles_its_key(EventKind event) {
  return event == EventKind::accepted || event == EventKind::purged ||
         event == EventKind::mapping_replaced || event == EventKind::mapping_removed ||
         event == EventKind::map_reloaded;
}

bool has_healed(Database& database, const AttentionItem& concern) {
  if (concern.kind == Kind::damaged) {
    return database.number(
               "SELECT count(*) FROM entries e JOIN versions v ON v.id = e.version_id"
               " WHERE e.key = ? AND NOT EXISTS"
               " (SELECT 1 FROM blobs WHERE sha256 = v.sha256 AND verified_at != ?)",
               concern.key, blob_rows::unverified) == 0;
  }
  return concern.kind == Kind::fetch_failed &&
         database.number(
             "SELECT EXISTS (SELECT 1 FROM entries WHERE key = ?1 AND checked_at > ?2)"
             " OR EXISTS (SELECT 1 FROM drift WHERE key = ?1 AND checked_at >= ?2"
             " AND state IN ('changed', 'gone'))"
             // A file that had no room was relayed whole.
             " OR (EXISTS (SELECT 1 FROM traffic WHERE key = ?1 AND sha256 != '' AND last_seen >= "
             "?2)"
             " AND NOT EXISTS (SELECT 1 FROM entries WHERE key = ?1)"
             " AND NOT EXISTS (SELECT 1 FROM learned WHERE key = ?1))",
             concern.key, concern.time) != 0;
}

std::vector<AttentionItem> raised(Database& database) {
  std::vector<AttentionItem> found;
  for (Rows rows = database.query("SELECT kind, key, detail, time FROM concerns"); rows.next();) {
    if (Kind kind{}; boost::describe::enum_from_string(rows.text(0).c_str(), kind))
      found.push_back({kind, rows.text(1), rows.text(2), rows.time(3)});
  }
  return found;
}

void close(Database& database, const AttentionItem& concern) {
  database.run("DELETE FROM concerns WHERE key = ? AND kind = ?", concern.key,
               name_of(concern.kind));
}

void add_drift(Database& database, std::vector<AttentionItem>& found) {
  Rows rows = database.query(
      "SELECT state, key, detail, checked_at, sha256 FROM drift"
      " WHERE state != ? AND NOT acknowledged AND (state = ? OR NOT has_live_source)",
      drift::unchanged, drift::changed);
  while (rows.next()) {
    found.push_back({rows.text(0) == drift::changed ? Kind::drift : Kind::dead_source, rows.text(1),
                     rows.text(2), rows.time(3), Sha256::from_hex(rows.text(4))});
  }
}

void add_refusals(Database& database, std::vector<AttentionItem>& found) {
  Rows rows = database.query("SELECT key, refused, last_seen FROM unmapped WHERE refused > 0");
  while (rows.next()) {
    const std::uint64_t count = rows.size(1);
    found.push_back({Kind::refused, rows.text(0),
                     count == 1 ? "refused once" : fmt::format("refused {} times", count),
                     rows.time(2)});
  }
}

void drop_dismissed(Database& database, std::vector<AttentionItem>& found) {
  std::map<std::pair<std::string, std::string>, Time> latest;
  Rows rows = database.query("SELECT kind, key, time FROM dismissals");
  while (rows.next()) latest[{rows.text(0), rows.text(1)}] = rows.time(2);
  std::erase_if(found, [&](const AttentionItem& concern) {
    const auto dismissal = latest.find({std::string(name_of(concern.kind)), concern.key});
    return dismissal != latest.end() && concern.time <= dismissal->second;
  });
}

}  // namespace

void follow(Database& database, const activity::NewEvent& event) {
  if (settles_its_key(event.kind)) database.run("DELETE FROM concerns WHERE key = ?", event.key);
  const std::optional<Kind> kind = raised_by(event.kind);
  if (!kind || event.key.starts_with(detached_prefix)) return;
  database.run("INSERT OR REPLACE INTO concerns VALUES (?, ?, ?, ?)", event.key, name_of(*kind),
               event.detail, event.time);
}

void prune(Database& database) {
  for (const AttentionItem& concern : raised(database)) {
    if (has_healed(database, concern)) close(database, concern);
  }
  // Clients can make up any number of URLs that fail.
  database.run(
      "DELETE FROM concerns WHERE rowid IN (SELECT rowid FROM concerns WHERE kind = ?"
      " AND key NOT IN (SELECT key FROM learned) AND key NOT IN (SELECT key FROM mappings)"
      " ORDER BY time DESC LIMIT -1 OFFSET ?)",
      name_of(Kind::fetch_failed), retained_failures);
  database.run(
      "DELETE FROM dismissals WHERE key NOT IN (SELECT key FROM drift)"
      " AND key NOT IN (SELECT key FROM unmapped) AND key NOT IN (SELECT key FROM concerns)");
}

std::vector<AttentionItem> find(Database& database) {
  std::vector<AttentionItem> found = raised(database);
  std::erase_if(found, [&](const AttentionItem& concern) { return has_healed(database, concern); });
  add_drift(database, found);
  add_refusals(database, found);
  drop_dismissed(database, found);
  return found;
}

bool is_damaged(Database& database, const std::string& key) {
  return database.number("SELECT 1 FROM concerns WHERE key = ? AND kind = ?", key,
                         name_of(Kind::damaged)) != 0 &&
         !has_healed(database, {Kind::damaged, key});
}

bool has_damage_under(Database& database, const std::string& prefix) {
  // Keys are ASCII.
  const std::vector<std::string> keys =
      database.query("SELECT key FROM concerns WHERE key >= ?1 AND key < ?1 || char(127)", prefix)
          .all<std::string>();
  return std::ranges::any_of(keys,
                             [&](const std::string& key) { return is_damaged(database, key); });
}

std::vector<AttentionItem> fetch_concerns(Database& database, const std::string& key) {
  std::vector<AttentionItem> found;
  for (const Kind kind : {Kind::fetch_failed, Kind::wrong_source}) {
    Rows row = database.query("SELECT detail, time FROM concerns WHERE key = ? AND kind = ?", key,
                              name_of(kind));
    if (row.next()) found.push_back({kind, key, row.text(0), row.time(1)});
  }
  return found;
}

void restore_fetch_concerns(Database& database, const std::string& key,
                            const std::vector<AttentionItem>& earlier) {
  for (const AttentionItem& concern : fetch_concerns(database, key)) close(database, concern);
  for (const AttentionItem& concern : earlier) {
    database.run("INSERT INTO concerns VALUES (?, ?, ?, ?)", key, name_of(concern.kind),
                 concern.detail, concern.time);
  }
}

void dismiss(Database& database, const AttentionItem& concern, Time now) {
  if (concern.kind == Kind::dead_source) {
    database.run("UPDATE drift SET acknowledged = 1 WHERE key = ?", concern.key);
  }
  close(database, concern);
  database.run("INSERT OR REPLACE INTO dismissals VALUES (?, ?, ?)", concern.key,
               name_of(concern.kind), now);
  activity::note_event(
      database, {now, EventKind::dismissed, concern.key, std::string(name_of(concern.kind))});
}

}  // namespace mm::attention
