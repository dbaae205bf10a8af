#include "server/store/sets.h"

#include "server/store/versions.h"

namespace mm::sets {

namespace {

// Prefixes a query with the table `tied`: the keys in the same set as ?1.
std::string from_tied(std::string_view query) {
  return std::string(
             "WITH RECURSIVE tied (key) AS (SELECT ?1"
             " UNION SELECT c.companion FROM companions c JOIN tied t ON c.key = t.key"
             " UNION SELECT c.key FROM companions c JOIN tied t ON c.companion = t.key LIMIT "
             "10000) ")
      .append(query);
}

}  // namespace

void record(Database& database, const std::string& key,
            const std::vector<std::string>& companions) {
  database.run("DELETE FROM companions WHERE key = ?", key);
  for (const std::string& companion : companions) {
    database.run("INSERT OR IGNORE INTO companions VALUES (?, ?)", key, companion);
  }
}

void for_each_member(Database& database, const std::string& key,
                     const std::function<void(const std::string&)>& visit) {
  for (Rows rows = database.query(from_tied("SELECT key FROM tied ORDER BY key"), key);
       rows.next();)
    visit(rows.text(0));
}

std::vector<Stored> stored_beside(Database& database, const EntryKey& key) {
  return database
      .query(from_tied(
                 "SELECT e.key, v.sha256, e.checked_at FROM tied CROSS JOIN entries e USING (key)"
                 " CROSS JOIN versions v ON v.id = e.version_id"
                 " WHERE e.key != ?1 AND e.audience = '' AND e.scope = ?2"),
             key.key, key.scope)
      .all<Stored>();
}

void expire(Database& database, const std::vector<std::string>& keys, const std::string& scope) {
  for (const std::string& key : keys) {
    database.run("UPDATE entries SET checked_at = 0 WHERE key = ? AND audience = '' AND scope = ?",
                 key, scope);
  }
}

void switch_to(Database& database, const std::vector<NewVersion>& new_versions, Time now) {
  for (const NewVersion& new_version : new_versions) {
    versions::insert(database, new_version, now);
    versions::revoke(database, {new_version.version.key, staged});
  }
}

}  // namespace mm::sets
