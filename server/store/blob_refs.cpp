#include "server/store/blob_refs.h"
#include "server/store/detached.h"

namespace mm::blob_refs {

std::optional<Place> of(Database& database, const Sha256& sha256, const std::string& key) {
  return database
      .query(
          "SELECT key, EXISTS (SELECT 1 FROM entries e WHERE e.key = v.key AND e.version_id = v.id)"
          " AS is_current, fetched_at FROM versions v WHERE sha256 = ?1 AND (?2 = '' OR key = ?2)"
          " ORDER BY is_current DESC, (instr(key, ?3) = 1) = is_current, id DESC LIMIT 1",
          sha256, key, detached_prefix)
      .first<Place>();
}

std::optional<Sha256> contemporary(Database& database, const Place& place, const std::string& key) {
  return database
      .query(
          "SELECT sha256 FROM versions v WHERE key = ?1 AND status = 200 ORDER BY"
          " ?2 AND EXISTS (SELECT 1 FROM entries e WHERE e.key = v.key AND e.version_id = v.id) "
          "DESC,"
          " abs(fetched_at - ?3) LIMIT 1",
          key, place.is_current, place.fetched_at)
      .first<Sha256>();
}

std::vector<Provenance> provenance(Database& database, const Sha256& sha256) {
  return database.query("SELECT key, source, headers FROM versions WHERE sha256 = ?", sha256)
      .all<Provenance>();
}

std::vector<std::string> keys_under(Database& database, const std::string& prefix) {
  // Keys are ASCII.
  return database
      .query("SELECT DISTINCT key FROM versions WHERE key >= ?1 AND key < ?1 || char(127)", prefix)
      .all<std::string>();
}

std::vector<std::string> public_keys_with(Database& database, const std::string& text) {
  return database
      .query("SELECT DISTINCT key FROM entries WHERE audience = '' AND instr(key, ?)", text)
      .all<std::string>();
}

bool has_entry(Database& database, const std::string& key) {
  return database.number("SELECT 1 FROM entries WHERE key = ?", key) != 0;
}

}  // namespace mm::blob_refs
