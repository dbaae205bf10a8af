#include "server/store/inventory.h"
#include "server/protocols/redirects.h"

namespace mm::inventory {

std::vector<Holding> holdings(Database& database) {
  return database
      .query(
          "SELECT key, v.sha256, v.size, used_at, b.sha256 IS NOT NULL, coalesce(arrived, 0),"
          " EXISTS (SELECT 1 FROM entries e WHERE e.key = v.key AND e.version_id = v.id),"
          " status = 200, kept, source, iif(instr(headers, ?), headers, '')"
          " FROM versions v LEFT JOIN blobs b ON b.sha256 = v.sha256"
          " LEFT JOIN shipments s ON s.version_id = v.id",
          redirect_field)
      .all<Holding>();
}

std::vector<Holding> former_holdings(Database& database) {
  return database
      .query("SELECT key, sha256, size, used_at, 0, 0, 0, 1, 0, '', '' FROM former_versions")
      .all<Holding>();
}

std::vector<Holding> unclaimed(Database& database) {
  return database
      .query(
          "SELECT '', sha256, size, verified_at, 1, 0, 0, 1, 0, '', '' FROM blobs b"
          " WHERE NOT EXISTS (SELECT 1 FROM versions WHERE sha256 = b.sha256)")
      .all<Holding>();
}

std::vector<std::string> keys(Database& database) {
  return database.query("SELECT key FROM versions UNION SELECT key FROM learned")
      .all<std::string>();
}

bool has_lost_file(Database& database, const std::string& prefix) {
  return database.number(
             "SELECT 1 FROM entries e JOIN versions v ON v.id = e.version_id"
             " WHERE e.key >= ?1 AND e.key < ?1 || char(127) AND status = 200"
             " AND NOT EXISTS (SELECT 1 FROM blobs WHERE sha256 = v.sha256)"
             " AND NOT EXISTS (SELECT 1 FROM shipments WHERE version_id = v.id AND arrived) LIMIT "
             "1",
             prefix) != 0;
}

}  // namespace mm::inventory
