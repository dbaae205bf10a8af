#include "server/store/traffic.h"

#include "server/store/activity.h"

namespace mm::traffic {

void note(Database& database, const std::vector<Item>& seen) {
  const std::string_view newest = "SELECT max(id) FROM traffic";
  const std::int64_t newest_before = database.number(newest);
  for (const Item& item : seen) {
    database.run(
        "INSERT INTO traffic (job, key, kind, sha256, requests, first_seen, last_seen)"
        " VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7) ON CONFLICT (job, key, kind, sha256) DO UPDATE"
        " SET requests = requests + ?5, last_seen = max(last_seen, ?7)",
        item.job, item.key, static_cast<int>(item.kind), item.sha256 ? item.sha256->hex() : "",
        item.requests, item.first_seen, item.last_seen);
  }
  if (database.number(newest) == newest_before) return;
  database.run(
      "DELETE FROM traffic WHERE id IN"
      " (SELECT id FROM traffic ORDER BY last_seen DESC LIMIT -1 OFFSET ?)",
      retained_rows);
}

std::vector<Item> list(Database& database, const PageRequest& page, const Filter& filter) {
  return database
      .query(
          "SELECT job, key, kind, t.sha256, requests, first_seen, last_seen, b.size, id"
          " FROM traffic t LEFT JOIN blobs b ON b.sha256 = t.sha256"
          " WHERE ?1 IN ('', key) AND id < ?2 AND (?4 IS NULL OR job = ?4)"
          " AND (?5 IS NULL OR t.sha256 = ?5) AND last_seen >= ?6 ORDER BY id DESC LIMIT ?3",
          page.key, activity::id_bound(page), page.limit, filter.job, filter.sha256, filter.since)
      .all<Item>();
}

std::vector<Job> jobs(Database& database, const PageRequest& page) {
  return database
      .query(
          "SELECT job, sum(requests), count(DISTINCT nullif(sha256, '')), max(last_seen) FROM "
          "traffic"
          " WHERE job > ?1 AND ?2 IN ('', key) GROUP BY job ORDER BY job LIMIT ?3",
          page.after, page.key, page.limit)
      .all<Job>();
}

// A version's count of hits outlasts the rows here.
bool was_used(Database& database, const std::string& key, Time since) {
  return database.number(
             "SELECT EXISTS (SELECT 1 FROM traffic WHERE key = ?1 AND last_seen >= ?2)"
             " OR EXISTS (SELECT 1 FROM versions WHERE key = ?1 AND hits > 0 AND used_at >= ?2)"
             " OR EXISTS (SELECT 1 FROM versions v JOIN traffic t ON t.key = '/sha256/' || v.sha256"
             " WHERE v.key = ?1 AND t.last_seen >= ?2)",
             key, since) != 0;
}

}  // namespace mm::traffic
