#include "server/store/sets.h"

#include "server/store/versions.h"

namespace mm::sets {

void record(Database& database, const std::string& key,
            const std::vector<std::string>& companions) {
  database.run("DELETE FROM companions WHERE key = ?", key);
  for (const std::string& companion : companions) {
    database.run("INSERT OR IGNORE INTO companions VALUES (?, ?)", key, companion);
  }
}

std::vector<Entry> members(Database& database, const std::string& key) {
  std::vector<Entry> entries;
  for (Rows rows = database.query(
           "WITH RECURSIVE tied (key) AS (SELECT ?1"
           " UNION SELECT c.companion FROM companions c JOIN tied t ON c.key = t.key"
           " UNION SELECT c.key FROM companions c JOIN tied t ON c.companion = t.key LIMIT 1000)"
           " SELECT key FROM tied ORDER BY key",
           key);
       rows.next();) {
    const Knowledge known = versions::knowledge_of(database, {rows.text(0)});
    if (known.entry) entries.push_back(*known.entry);
  }
  return entries;
}

void expire(Database& database, const std::vector<std::string>& keys) {
  for (const std::string& key : keys) {
    database.run("UPDATE entries SET checked_at = 0 WHERE key = ? AND audience = ''", key);
  }
}

void switch_to(Database& database, const std::vector<Version>& versions, Time now) {
  for (const Version& version : versions) {
    versions::file(database, {.version = version}, now);
    versions::revoke(database, {version.key, backstage});
  }
}

}  // namespace mm::sets
