#include "server/store/versions.h"

#include <fmt/format.h>

#include "server/store/activity.h"
#include "server/store/membership.h"
#include "server/store/upload_queue.h"

namespace mm::versions {
namespace {

constexpr int version_columns = 13;

// A query whose first columns are a Version.
std::string select(std::string_view rest) {
  return fmt::format(
      "SELECT v.id, v.key, v.sha256, v.size, v.visibility, v.status, v.etag, v.last_modified,"
      " v.headers, v.source, v.upstream_etag, v.upstream_last_modified, v.fetched_at {}",
      rest);
}

Version version_in(const Rows& row) {
  return {.id = row.integer(0),
          .key = row.text(1),
          .sha256 = row.sha256(2),
          .size = row.size(3),
          .visibility = static_cast<Visibility>(row.integer(4)),
          .description = {.status = static_cast<int>(row.integer(5)),
                          .etag = row.text(6),
                          .last_modified = row.time(7),
                          .headers = Headers::parse(row.text(8)),
                          .source = row.text(9),
                          .upstream_etag = row.text(10),
                          .upstream_last_modified = row.text(11)},
          .fetched_at = row.time(12)};
}

std::optional<Version> first_version(Rows rows) {
  if (!rows.next()) return std::nullopt;
  return version_in(rows);
}

std::optional<Entry> entry_of(Database& database, const EntryKey& key) {
  Rows rows = database.query(
      select(", e.checked_at, EXISTS (SELECT 1 FROM companions WHERE key = ?1 OR companion = ?1),"
             " EXISTS (SELECT 1 FROM versions WHERE key = ?1 AND sha256 != v.sha256)"
             " OR EXISTS (SELECT 1 FROM former_versions WHERE key = ?1 AND sha256 != v.sha256)"
             " FROM entries e JOIN versions v ON v.id = e.version_id"
             " WHERE e.key = ?1 AND e.audience = ?2 AND e.scope = ?3"),
      key.key, key.auth_scope, key.scope);
  if (!rows.next()) return std::nullopt;
  return Entry{version_in(rows), rows.time(version_columns), rows.integer(version_columns + 1) != 0,
               rows.integer(version_columns + 2) != 0};
}

std::optional<Sha256> learned_hash(Database& database, const EntryKey& key) {
  return database
      .query("SELECT sha256 FROM learned WHERE key = ? AND scope = ?", key.key, key.scope)
      .first<Sha256>();
}

std::optional<Time> latest_date(Database& database, const std::string& key) {
  Rows rows = database.query("SELECT max(last_modified) FROM versions WHERE key = ?", key);
  return rows.next() && !rows.is_null(0) ? std::optional(rows.time(0)) : std::nullopt;
}

// Bytes that come back keep their row, and with it their history.
std::int64_t upsert(Database& database, const NewVersion& new_version, bool is_current, Time now) {
  const Version& version = new_version.version;
  const int visibility = static_cast<int>(version.visibility);
  std::int64_t id = database.number(
      "SELECT id FROM versions WHERE key = ? AND +sha256 = ? AND visibility = ? AND status = ?",
      version.key, version.sha256, visibility, version.description.status);
  const ResponseMeta& about = version.description;
  if (id == 0) {
    return database.number(
        "INSERT INTO versions (key, sha256, size, visibility, status, etag, last_modified, headers,"
        " source, upstream_etag, upstream_last_modified, fetched_at, used_at)"
        " VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?12, ?12) RETURNING id",
        version.key, version.sha256, version.size, visibility, about.status, about.etag,
        about.last_modified, about.headers.wire(), about.source, about.upstream_etag,
        about.upstream_last_modified, now);
  }
  // One job's map must not change the metadata of a version that other scopes use.
  if (!new_version.scope.empty() &&
      database.number(
          "SELECT count(*) FROM entries WHERE key = ? AND version_id = ? AND scope != ?",
          version.key, id, new_version.scope) != 0) {
    database.run("UPDATE versions SET used_at = ? WHERE id = ?", now, id);
    return id;
  }
  database.run(
      "UPDATE versions SET headers = ?, source = ?, upstream_etag = ?, upstream_last_modified = ?,"
      " used_at = ? WHERE id = ?",
      about.headers.wire(), about.source, about.upstream_etag, about.upstream_last_modified, now,
      id);
  if (!is_current) {
    database.run("UPDATE versions SET etag = ?, last_modified = ?, fetched_at = ? WHERE id = ?",
                 about.etag, about.last_modified, now, id);
  }
  return id;
}

}  // namespace

KeyRecord record_of_key(Database& database, const EntryKey& key) {
  return {entry_of(database, key), learned_hash(database, key), latest_date(database, key.key)};
}

std::vector<Neighbour> in_other_scopes(Database& database, const EntryKey& key) {
  std::vector<Neighbour> found;
  Rows rows = database.query(
      select(", e.checked_at, e.scope, l.sha256 IS v.sha256 AS is_held FROM entries e"
             " JOIN versions v ON v.id = e.version_id "
             " LEFT JOIN learned l ON l.key = e.key AND l.scope = e.scope"
             " WHERE e.key = ? AND e.audience = ? AND e.scope != ? AND v.status = 200"
             " ORDER BY is_held DESC, l.learned_at, e.checked_at DESC"),
      key.key, key.auth_scope, key.scope);
  while (rows.next()) {
    found.push_back({{version_in(rows), rows.time(version_columns)},
                     rows.text(version_columns + 1),
                     rows.integer(version_columns + 2) != 0});
  }
  return found;
}

std::optional<Version> with_id(Database& database, std::int64_t id) {
  return first_version(database.query(select("FROM versions v WHERE id = ?"), id));
}

std::optional<Version> readable(Database& database, const Sha256& sha256, const std::string& key) {
  std::optional<Version> own = first_version(database.query(
      select("FROM versions v WHERE key = ? AND +sha256 = ? AND visibility < 2 AND status = 200"),
      key, sha256));
  if (own) return own;
  return first_version(database.query(
      select("FROM versions v WHERE sha256 = ? AND visibility = 0 AND status = 200"), sha256));
}

std::optional<std::string> granted(Database& database, const Sha256& sha256,
                                   const std::string& auth_scope) {
  return database
      .query(
          "SELECT v.key FROM versions v JOIN entries e ON e.key = v.key AND e.version_id = v.id"
          " WHERE v.sha256 = ? AND e.audience = ?",
          sha256, auth_scope)
      .first<std::string>();
}

std::optional<Version> with_hash(Database& database, const std::string& key, const Sha256& sha256) {
  return first_version(database.query(select("FROM versions v WHERE key = ? AND sha256 = ? AND "
                                             "status = 200 ORDER BY visibility, id DESC"),
                                      key, sha256));
}

std::vector<std::string> stored_keys(Database& database, const std::string& prefix, int limit) {
  return database
      .query(
          "SELECT key FROM versions WHERE key >= ?1 AND key < ?1 || char(127)"
          " AND sha256 IN (SELECT sha256 FROM blobs) GROUP BY key ORDER BY max(used_at) DESC LIMIT "
          "?2",
          prefix, std::int64_t{limit})
      .all<std::string>();
}

std::optional<Version> likeliest(Database& database, const std::string& key) {
  return first_version(database.query(
      select("FROM versions v WHERE key = ? AND status = 200"
             " AND sha256 IN (SELECT sha256 FROM blobs) ORDER BY visibility DESC, used_at DESC"),
      key));
}

std::vector<Entry> history_of(Database& database, const std::string& key) {
  std::vector<Entry> found;
  Rows rows = database.query(
      "SELECT sha256, size, etag, fetched_at, used_at FROM versions WHERE key = ?1 AND status = 200"
      " UNION ALL SELECT sha256, size, etag, 0, used_at FROM former_versions WHERE key = ?1",
      key);
  while (rows.next()) {
    const Version version{.sha256 = rows.sha256(0),
                          .size = rows.size(1),
                          .description = {.etag = rows.text(2)},
                          .fetched_at = rows.time(3)};
    found.push_back({version, rows.time(4)});
  }
  return found;
}

bool learn(Database& database, const NewVersion& new_version, Time now) {
  const Version& version = new_version.version;
  const std::optional<Sha256> learned =
      learned_hash(database, {version.key, "", new_version.scope});
  if (new_version.hash_policy == HashPolicy::none || learned == version.sha256) return true;
  if (learned && new_version.hash_policy == HashPolicy::if_first) return false;
  database.run("INSERT OR REPLACE INTO learned VALUES (?, ?, ?, ?)", version.key, new_version.scope,
               version.sha256, now);
  if (new_version.scope.empty()) membership::unsettle(database, version.key, learned);
  return true;
}

bool insert(Database& database, const NewVersion& new_version, Time now) {
  Version version = new_version.version;
  const EntryKey key{version.key, new_version.auth_scope, new_version.scope};
  const bool learns =
      new_version.hash_policy != HashPolicy::none && learned_hash(database, key) != version.sha256;
  if (!learn(database, new_version, now)) return false;

  const std::optional<Entry> before = entry_of(database, key);
  const bool unchanged = before && before->version.sha256 == version.sha256;
  if (before && !unchanged) {
    activity::note_event(database, {now, EventKind::changed, version.key,
                                    fmt::format("{} became {}", before->version.sha256.hex(),
                                                version.sha256.hex())});
  }
  version.id = upsert(database, new_version, unchanged, now);
  database.run("INSERT OR REPLACE INTO entries VALUES (?, ?, ?, ?, ?)", version.key,
               new_version.auth_scope, new_version.scope, version.id,
               new_version.checked_at.value_or(now));
  bool is_news = learns || !unchanged;
  if (new_version.hash_policy != HashPolicy::none) {
    is_news |=
        database.run("UPDATE versions SET kept = 1 WHERE key = ? AND NOT kept", version.key) != 0;
  }
  if (new_version.auth_scope.empty()) upload_queue::queue(database, version, is_news, now);
  return true;
}

void revoke(Database& database, const EntryKey& key) {
  database.run("DELETE FROM entries WHERE key = ? AND audience = ?", key.key, key.auth_scope);
}

void note_accesses(Database& database, const std::vector<AccessRecord>& uses) {
  for (const AccessRecord& use : uses) {
    database.run("UPDATE versions SET hits = hits + ?, used_at = ? WHERE id = ?", use.hits, use.at,
                 use.version_id);
  }
}

std::vector<Sha256> stored_hashes(Database& database, const std::string& key) {
  return database
      .query(
          "SELECT sha256 FROM versions CROSS JOIN blobs USING (sha256)"
          " WHERE key = ? AND status = 200 ORDER BY used_at DESC, id DESC",
          key)
      .all<Sha256>();
}

}  // namespace mm::versions
