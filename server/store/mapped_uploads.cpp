#include "server/store/mapped_uploads.h"

namespace mm::mapped_uploads {
namespace {

std::vector<std::int64_t> version_ids(Rows rows) {
  std::vector<std::int64_t> ids;
  while (rows.next()) ids.push_back(rows.integer(0));
  return ids;
}

}  // namespace

std::vector<std::int64_t> of_key(Database& database, const std::string& key) {
  return version_ids(database.query(
      "SELECT version_id FROM entries JOIN shipments USING (version_id) WHERE key = ?", key));
}

std::vector<std::int64_t> of_commit(Database& database, const std::string& commit) {
  return version_ids(database.query(
      "SELECT version_id FROM entries JOIN shipments USING (version_id) WHERE instr(key, ?)",
      commit));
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
