#include "server/store/ban_rows.h"

namespace mm::ban_rows {

// An id is never used twice, so no change leaves both numbers as they were.
Stamp stamp(Database& database) {
  Rows row = database.query("SELECT count(*), max(id) FROM bans");
  row.next();
  return {row.integer(0), row.integer(1)};
}

std::vector<Row> all(Database& database) {
  return database.query("SELECT id, record, is_carried_out FROM bans ORDER BY id DESC").all<Row>();
}

void put(Database& database, const std::string& name, const std::string& record) {
  database.run("DELETE FROM bans WHERE name = ?", name);
  if (!record.empty()) database.run("INSERT INTO bans (name, record) VALUES (?, ?)", name, record);
}

void mark_carried_out(Database& database, std::int64_t id) {
  database.run("UPDATE bans SET is_carried_out = 1 WHERE id = ?", id);
}

}  // namespace mm::ban_rows
