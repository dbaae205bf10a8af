#include "server/store/activity.h"

#include <limits>

#include "server/metrics/metrics.h"
#include "server/store/attention.h"

namespace mm::activity {
namespace {

metrics::Counters noted_events("events_total", "Events, as the admin API lists them.", {"kind"},
                               {"bucket_damaged", "changed", "damaged", "drift", "fill_failed",
                                "mismatch", "wrong_source"});

}  // namespace

void note_event(Database& database, const NewEvent& event) {
  const bool is_drift = event.kind == EventKind::drift_found || event.kind == EventKind::drift_met;
  const std::string_view kind = is_drift ? "drift" : name_of(event.kind);
  noted_events.add({kind});
  const std::int64_t id = database.number(
      "INSERT INTO events (time, kind, key, detail) VALUES (?, ?, ?, ?) RETURNING id", event.time,
      kind, event.key, event.detail);
  database.run("DELETE FROM events WHERE id <= ?", id - retained_rows);
  attention::follow(database, event);
  if (id % retained_rows == 0) attention::prune(database);
}

void note_unmapped(Database& database, const std::vector<Unmapped>& seen) {
  if (seen.empty()) return;
  for (const Unmapped& item : seen) {
    database.run(
        "INSERT INTO unmapped (key, requests, refused, first_seen, last_seen)"
        " VALUES (?1, ?2, ?3, ?4, ?5) ON CONFLICT (key) DO UPDATE"
        " SET requests = requests + ?2, refused = refused + ?3, last_seen = ?5",
        item.key, item.requests, item.refused, item.first_seen, item.last_seen);
  }
  database.run(
      "DELETE FROM unmapped WHERE id IN"
      " (SELECT id FROM unmapped ORDER BY last_seen DESC LIMIT -1 OFFSET ?)",
      retained_rows);
}

void forget_unmapped(Database& database, const std::string& key) {
  database.run("DELETE FROM unmapped WHERE key = ?", key);
}

std::vector<Event> events(Database& database, const PageRequest& page) {
  return database
      .query(
          "SELECT time, kind, key, detail, id FROM events"
          " WHERE ?1 IN ('', key) AND id < ?2 ORDER BY id DESC LIMIT ?3",
          page.key, id_bound(page), page.limit)
      .all<Event>();
}

std::vector<Unmapped> unmapped(Database& database, const PageRequest& page) {
  return database
      .query(
          "SELECT key, requests, refused, first_seen, last_seen, id FROM unmapped"
          " WHERE ?1 IN ('', key) AND id < ?2 ORDER BY id DESC LIMIT ?3",
          page.key, id_bound(page), page.limit)
      .all<Unmapped>();
}

std::int64_t id_bound(const PageRequest& page) {
  return static_cast<std::int64_t>(
      parse_number(page.after).value_or(std::numeric_limits<std::int64_t>::max()));
}

}  // namespace mm::activity
