#include "server/store/history.h"

namespace mm::history {
namespace {

std::optional<std::uint64_t> stored_before(Database& database, Time time) {
  Rows rows = database.query(
      "SELECT stored_bytes FROM history WHERE time < ? ORDER BY time DESC LIMIT 1", time);
  return rows.next() ? std::optional(rows.size(0)) : std::nullopt;
}

}  // namespace

bool is_news(Database& database, const Period& period) {
  return period.hits + period.misses + period.failures != 0 ||
         period.stored_bytes != stored_before(database, period.time + 1ms).value_or(0);
}

void note(Database& database, const Period& period) {
  const Time minute = std::chrono::floor<std::chrono::minutes>(period.time);
  database.run(
      "INSERT INTO history VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7) ON CONFLICT (time) DO UPDATE"
      " SET hits = hits + ?2, misses = misses + ?3, failures = failures + ?4,"
      " saved_bytes = saved_bytes + ?5, missed_bytes = missed_bytes + ?6, stored_bytes = ?7",
      minute, period.hits, period.misses, period.failures, period.saved_bytes, period.missed_bytes,
      period.stored_bytes);
  // The last row before the limit stays, since it says what was stored from there on.
  database.run("DELETE FROM history WHERE time < (SELECT max(time) FROM history WHERE time < ?)",
               minute - retention);
}

std::vector<Period> periods(Database& database, Time end, Duration step, std::int64_t count) {
  const Time first = end - end.time_since_epoch() % step - (count - 1) * step;
  std::optional<std::uint64_t> stored = stored_before(database, first);
  std::vector<Period> found;
  for (Time time = first; time <= end; time += step) {
    // Beside max(), SQLite takes a bare column from the row that has the maximum.
    Rows sums = database.query(
        "SELECT sum(hits), sum(misses), sum(failures), sum(saved_bytes), sum(missed_bytes),"
        " stored_bytes, max(time) FROM history WHERE time >= ? AND time < ?",
        time, time + step);
    sums.next();
    if (!sums.is_null(5)) stored = sums.size(5);
    found.push_back(
        {time, sums.size(0), sums.size(1), sums.size(2), sums.size(3), sums.size(4), stored});
  }
  return found;
}

}  // namespace mm::history
