#include "server/store/failures.h"

#include "server/store/activity.h"

namespace mm::failures {

void note(Database& database, const std::vector<Failure>& seen) {
  for (const Failure& failure : seen) {
    // A row that fails again gets the highest id, so that ids are in the order of time.
    database.run(
        "INSERT INTO failures VALUES (NULL, ?1, ?2, ?3, ?4, ?5, ?6, ?7)"
        " ON CONFLICT (key, job) DO UPDATE SET id = (SELECT max(id) + 1 FROM failures),"
        " status = ?3, detail = ?4, requests = requests + ?5, last_seen = ?7",
        failure.key, failure.job, failure.status, failure.detail, failure.requests,
        failure.first_seen, failure.last_seen);
  }
  database.run(
      "DELETE FROM failures WHERE id <= (SELECT id FROM failures ORDER BY id DESC LIMIT 1 OFFSET "
      "?)",
      retained_rows);
}

std::vector<Failure> list(Database& database, const PageRequest& page) {
  return database
      .query(
          "SELECT job, key, status, detail, requests, first_seen, last_seen, id FROM failures"
          " WHERE ?1 IN ('', key) AND id < ?2 ORDER BY id DESC LIMIT ?3",
          page.key, activity::id_bound(page), page.limit)
      .all<Failure>();
}

}  // namespace mm::failures
