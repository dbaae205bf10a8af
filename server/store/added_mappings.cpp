#include "server/store/added_mappings.h"

#include "server/store/activity.h"

namespace mm::added_mappings {

std::vector<std::string> all(Database& database) {
  return database.query("SELECT mapping FROM mappings").all<std::string>();
}

void put(Database& database, const std::string& key, const std::string& json, Time now) {
  const bool existed =
      database.run("UPDATE mappings SET mapping = ? WHERE key = ?", json, key) != 0;
  if (!existed) database.run("INSERT INTO mappings VALUES (?, ?, ?)", key, json, now);
  activity::forget_unmapped(database, key);
  activity::note_event(
      database, {now, existed ? EventKind::mapping_replaced : EventKind::mapping_added, key, ""});
}

void erase(Database& database, const std::string& key, Time now) {
  database.run("DELETE FROM mappings WHERE key = ?", key);
  // Eviction marks the versions again if the map file has that URL too.
  database.run("UPDATE versions SET kept = 0 WHERE key = ?", key);
  activity::note_event(database, {now, EventKind::mapping_removed, key, ""});
}

}  // namespace mm::added_mappings
