#include "server/store/upload_queue.h"

#include "server/store/detached.h"
#include "server/store/versions.h"

namespace mm::upload_queue {

void queue(Database& database, const Version& version, bool is_news, Time now) {
  if (version.visibility != Visibility::everyone || version.key.starts_with(detached_prefix))
    return;
  database.run(
      "INSERT INTO shipments SELECT ?1, 0, ?2 FROM membership WHERE true ON CONFLICT DO UPDATE"
      " SET due_at = iif(due_at = ?2, ?2 - 1, ?2) WHERE ?3 OR NOT arrived",
      version.id, now, is_news);
}

void queue_all(Database& database, Time now) {
  database.run("DELETE FROM multipart");
  database.run("DELETE FROM shipments");
  database.run(
      "INSERT INTO shipments SELECT id, 0, ?1 FROM versions v WHERE visibility = 0 AND instr(key, "
      "?2) != 1"
      " AND (kept OR EXISTS (SELECT 1 FROM entries WHERE key = v.key AND audience = '' AND "
      "version_id = v.id))",
      now, detached_prefix);
}

std::vector<QueuedUpload> due(Database& database, Time now) {
  return database
      .query(
          "SELECT version_id, sha256, due_at FROM shipments JOIN versions ON id = version_id"
          " WHERE due_at <= ? ORDER BY due_at LIMIT 32",
          now)
      .all<QueuedUpload>();
}

std::uint64_t waiting(Database& database) {
  return database.number("SELECT count(*) FROM shipments WHERE due_at IS NOT NULL");
}

std::optional<UploadItem> upload_item_of(Database& database, const QueuedUpload& queued) {
  const std::int64_t version_id =
      database.number("SELECT version_id FROM shipments WHERE version_id = ? AND due_at = ?",
                      queued.version_id, queued.due_at);
  const std::optional<Version> version = versions::with_id(database, version_id);
  if (!version) return std::nullopt;
  const std::optional<Entry> entry = versions::record_of_key(database, {version->key}).entry;
  const bool is_current = entry && entry->version.id == version_id;
  UploadItem upload_item{
      is_current ? *entry : Entry{*version, version->fetched_at}, is_current,
      database.number("SELECT kept FROM versions WHERE id = ?", version_id) != 0};
  for (const versions::Neighbour& other : versions::in_other_scopes(database, {version->key})) {
    if (other.entry.version.id == version_id) upload_item.scopes.push_back(other.scope);
  }
  upload_item.is_kept = upload_item.is_kept || !upload_item.scopes.empty();
  return upload_item;
}

void finish(Database& database, const QueuedUpload& queued) {
  database.run(
      "UPDATE shipments SET arrived = 1, due_at = NULL WHERE version_id = ? AND due_at = ?",
      queued.version_id, queued.due_at);
}

void postpone(Database& database, const QueuedUpload& queued, Time until) {
  database.run("UPDATE shipments SET due_at = ? WHERE version_id = ? AND due_at = ?", until,
               queued.version_id, queued.due_at);
}

void make_all_due(Database& database, Time now) {
  database.run("UPDATE shipments SET due_at = ?1 WHERE due_at > ?1", now);
}

void drop(Database& database, const QueuedUpload& queued) {
  database.run("DELETE FROM shipments WHERE version_id = ? AND due_at = ?", queued.version_id,
               queued.due_at);
}

void mark_uploaded(Database& database, std::int64_t version_id, bool is_recorded) {
  database.run(
      "UPDATE shipments SET arrived = 1, due_at = iif(?, NULL, due_at) WHERE version_id = ?",
      is_recorded, version_id);
}

bool has_arrived(Database& database, std::int64_t version_id) {
  return database.number("SELECT arrived FROM shipments WHERE version_id = ?", version_id) != 0;
}

std::vector<Uploaded> arrivals(Database& database) {
  return database
      .query(
          "SELECT key, sha256, size FROM shipments JOIN versions ON id = version_id WHERE arrived")
      .all<Uploaded>();
}

bool mark_not_uploaded(Database& database, const Sha256& sha256, Time now) {
  return database.run(
             "UPDATE shipments SET arrived = 0, due_at = ? WHERE arrived AND version_id IN"
             " (SELECT id FROM versions WHERE sha256 = ?)",
             now, sha256) != 0;
}

std::string upload_of(Database& database, const Sha256& sha256) {
  Rows rows = database.query("SELECT upload_id FROM multipart WHERE sha256 = ?", sha256);
  return rows.next() ? rows.text(0) : "";
}

void set_upload(Database& database, const Sha256& sha256, const std::string& id) {
  database.run("DELETE FROM multipart WHERE sha256 = ?", sha256);
  if (!id.empty()) database.run("INSERT INTO multipart VALUES (?, ?)", sha256, id);
}

std::vector<std::int64_t> current_of_key(Database& database, const std::string& key) {
  return database
      .query("SELECT version_id FROM entries JOIN shipments USING (version_id) WHERE key = ?", key)
      .all<std::int64_t>();
}

std::vector<std::int64_t> current_of_commit(Database& database, const std::string& commit) {
  return database
      .query("SELECT version_id FROM entries JOIN shipments USING (version_id) WHERE instr(key, ?)",
             commit)
      .all<std::int64_t>();
}

std::optional<QueuedUpload> find(Database& database, std::int64_t version_id) {
  return database
      .query(
          "SELECT version_id, sha256, due_at FROM shipments JOIN versions ON id = version_id"
          " WHERE version_id = ? AND due_at IS NOT NULL",
          version_id)
      .first<QueuedUpload>();
}

}  // namespace mm::upload_queue
