#include "server/store/expiry.h"

#include <vector>

namespace mm {

Result<void> expire(Store& store, const KeyRange& keys, Time time) {
  const Result<std::vector<std::string>> changed =
      store.catalog().write(Durability::relaxed, [&](Database& database) {
        return database
            .query(
                "UPDATE entries SET checked_at = ?3 WHERE key BETWEEN ?1 AND ?2 AND checked_at > ?3"
                " AND scope NOT LIKE 'pin:%' RETURNING key",
                keys.first, keys.last, time)
            .all<std::string>();
      });
  if (!changed) return changed.error();
  for (const std::string& key : *changed) store.invalidate(key);
  return {};
}

Result<bool> are_in_step(Store& store, const std::string& checksum_key, const KeyRange& files,
                         Time fresh_since) {
  return store.catalog().read([&](Database& database) {
    return database.number(
               "SELECT coalesce(min(e.checked_at) >= ?4 AND max(v.fetched_at) <="
               " (SELECT min(checked_at) FROM entries WHERE key = ?1), 0)"
               " FROM entries e JOIN versions v ON v.id = e.version_id"
               " WHERE e.key BETWEEN ?2 AND ?3 AND e.key != ?1",
               checksum_key, files.first, files.last, fresh_since) != 0;
  });
}

}  // namespace mm
