#include "server/store/acceptances.h"

#include <fmt/format.h>

#include "server/store/activity.h"

namespace mm::acceptances {
namespace {

Pins pins_of_batch(Database& database, std::int64_t batch, bool is_after) {
  Pins pins;
  Rows rows = database.query(
      "SELECT key, iif(?2, accepted, previous) AS pin FROM acceptances"
      " WHERE batch = ?1 AND pin != ''",
      batch, is_after);
  while (rows.next()) pins.emplace(rows.text(0), rows.text(1));
  return pins;
}

}  // namespace

void record(Database& database, const std::vector<Step>& steps, Time now) {
  const std::int64_t batch = database.number("SELECT max(batch) FROM acceptances") + 1;
  for (const Step& step : steps) {
    database.run("INSERT OR REPLACE INTO acceptances VALUES (?, ?, ?, ?)", step.key, batch,
                 step.previous, step.accepted);
    if (step.previous == step.accepted) continue;
    const std::string detail = fmt::format("{} in place of {}", step.accepted,
                                           step.previous.empty() ? "nothing" : step.previous);
    activity::note_event(database, {now, EventKind::accepted, step.key, detail});
  }
}

Pins before(Database& database, const std::string& key, const std::string& pin) {
  const std::int64_t batch = database.number(
      "SELECT max(batch) FROM acceptances WHERE key = ? AND accepted = ? AND previous != accepted",
      key, pin);
  return pins_of_batch(database, batch, false);
}

Pins alongside(Database& database, const std::string& key, const std::string& pin) {
  Rows row = database.query(
      "SELECT batch, accepted = ?2 FROM acceptances WHERE key = ?1 AND ?2 IN (accepted, previous)"
      " ORDER BY batch DESC LIMIT 1",
      key, pin);
  return row.next() ? pins_of_batch(database, row.integer(0), row.integer(1) != 0) : Pins();
}

std::vector<std::string> all_pins(Database& database, const std::string& key) {
  return database
      .query(
          "SELECT accepted FROM acceptances WHERE key = ?1"
          " UNION SELECT previous FROM acceptances WHERE key = ?1 AND previous != ''",
          key)
      .all<std::string>();
}

void forget(Database& database, const std::string& key) {
  database.run("DELETE FROM acceptances WHERE key = ?", key);
}

}  // namespace mm::acceptances
