#include "server/store/mapped_uploads.h"

namespace mm::mapped_uploads {

std::vector<std::int64_t> of_key(Database& database, const std::string& key) {
  return database
      .query("SELECT version_id FROM entries JOIN shipments USING (version_id) WHERE key = ?", key)
      .all(&Rows::integer);
}

std::vector<std::int64_t> of_commit(Database& database, const std::string& commit) {
  return database
      .query("SELECT version_id FROM entries JOIN shipments USING (version_id) WHERE instr(key, ?)",
             commit)
      .all(&Rows::integer);
}

std::optional<upload_queue::QueuedUpload> waiting(Database& database, std::int64_t version_id) {
  Rows rows = database.query(
      "SELECT sha256, due_at FROM shipments JOIN versions ON id = version_id"
      " WHERE version_id = ? AND due_at IS NOT NULL",
      version_id);
  if (!rows.next()) return std::nullopt;
  return upload_queue::QueuedUpload{version_id, rows.sha256(0), rows.time(1)};
}

}  // namespace mm::mapped_uploads
