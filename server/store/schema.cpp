#include "server/store/schema.h"

#include <fmt/format.h>

#include <array>

namespace mm {
namespace {

// Step N takes a catalog from version N to N + 1. A released step is never edited.
// Times are milliseconds since 1970, and hashes are lower-case hex.
constexpr std::array migrations = {
    R"sql(
-- The files under blobs/.
CREATE TABLE blobs (
  sha256 TEXT PRIMARY KEY,
  size INTEGER NOT NULL,
  verified_at INTEGER NOT NULL
) WITHOUT ROWID;
CREATE INDEX blobs_by_verification ON blobs (verified_at);

-- Kept by triggers, so that nothing has to count at start-up.
CREATE TABLE totals (blobs INTEGER NOT NULL, bytes INTEGER NOT NULL);
INSERT INTO totals VALUES (0, 0);
CREATE TRIGGER blob_added AFTER INSERT ON blobs BEGIN
  UPDATE totals SET blobs = blobs + 1, bytes = bytes + new.size;
END;
CREATE TRIGGER blob_removed AFTER DELETE ON blobs BEGIN
  UPDATE totals SET blobs = blobs - 1, bytes = bytes - old.size;
END;

CREATE TABLE versions (
  id INTEGER PRIMARY KEY AUTOINCREMENT,
  key TEXT NOT NULL,
  sha256 TEXT NOT NULL,
  size INTEGER NOT NULL,
  visibility INTEGER NOT NULL,
  status INTEGER NOT NULL,
  etag TEXT NOT NULL,
  last_modified INTEGER NOT NULL,
  headers TEXT NOT NULL,
  source TEXT NOT NULL,
  upstream_etag TEXT NOT NULL,
  upstream_last_modified TEXT NOT NULL,
  fetched_at INTEGER NOT NULL,
  used_at INTEGER NOT NULL,
  hits INTEGER NOT NULL DEFAULT 0,
  kept INTEGER NOT NULL DEFAULT 0  -- Its key was mapped when last looked at.
);
CREATE INDEX versions_by_key ON versions (key);
CREATE INDEX versions_by_hash ON versions (sha256, visibility);
CREATE INDEX versions_by_use ON versions (kept, used_at);

-- The version that each audience gets for a key. The empty audience is everyone.
CREATE TABLE entries (
  key TEXT NOT NULL,
  audience TEXT NOT NULL,
  version_id INTEGER NOT NULL,
  checked_at INTEGER NOT NULL,
  PRIMARY KEY (key, audience)
) WITHOUT ROWID;

-- The files that a file names, such as a model's weights. They need not be stored.
CREATE TABLE companions (
  key TEXT NOT NULL,
  companion TEXT NOT NULL,
  PRIMARY KEY (key, companion)
) WITHOUT ROWID;
CREATE INDEX companions_by_companion ON companions (companion);
CREATE TRIGGER version_removed AFTER DELETE ON versions
WHEN NOT EXISTS (SELECT 1 FROM versions WHERE key = old.key) BEGIN
  DELETE FROM companions WHERE key = old.key;
END;

-- The hash that a mapped key is held to.
CREATE TABLE learned (
  key TEXT PRIMARY KEY,
  sha256 TEXT NOT NULL,
  learned_at INTEGER NOT NULL
) WITHOUT ROWID;

-- The files under fills/. `state` is empty until some of one is durable.
CREATE TABLE partials (
  name TEXT PRIMARY KEY,
  fill_id TEXT NOT NULL,
  reserved INTEGER NOT NULL,
  state TEXT NOT NULL DEFAULT '',
  updated_at INTEGER NOT NULL
);
CREATE INDEX partials_by_fill ON partials (fill_id);

-- Mappings added over the API, as JSON.
CREATE TABLE mappings (
  key TEXT PRIMARY KEY,
  mapping TEXT NOT NULL,
  added_at INTEGER NOT NULL
);

CREATE TABLE unmapped (
  id INTEGER PRIMARY KEY,
  key TEXT NOT NULL UNIQUE,
  requests INTEGER NOT NULL,
  refused INTEGER NOT NULL,
  first_seen INTEGER NOT NULL,
  last_seen INTEGER NOT NULL
);
CREATE INDEX unmapped_by_time ON unmapped (last_seen);

CREATE TABLE events (
  id INTEGER PRIMARY KEY AUTOINCREMENT,
  time INTEGER NOT NULL,
  kind TEXT NOT NULL,
  key TEXT NOT NULL,
  detail TEXT NOT NULL
);

-- What each job has asked for. `sha256` is empty unless a file with a known hash was served.
CREATE TABLE traffic (
  id INTEGER PRIMARY KEY,
  job TEXT NOT NULL,
  key TEXT NOT NULL,
  kind INTEGER NOT NULL,
  sha256 TEXT NOT NULL,
  requests INTEGER NOT NULL,
  first_seen INTEGER NOT NULL,
  last_seen INTEGER NOT NULL,
  UNIQUE (job, key, kind, sha256)
);
CREATE INDEX traffic_by_key ON traffic (key);
CREATE INDEX traffic_by_time ON traffic (last_seen);

-- How each mapping compared with its own URL when that was last checked.
CREATE TABLE drift (
  id INTEGER PRIMARY KEY,
  key TEXT NOT NULL UNIQUE,
  state TEXT NOT NULL,
  sha256 TEXT NOT NULL,
  upstream_sha256 TEXT NOT NULL,
  detail TEXT NOT NULL,
  acknowledged INTEGER NOT NULL,
  checked_at INTEGER NOT NULL
);
)sql",
    R"sql(
-- One row for each minute in which something happened. `stored_bytes` is as that minute ended.
CREATE TABLE history (
  time INTEGER PRIMARY KEY,
  hits INTEGER NOT NULL,
  misses INTEGER NOT NULL,
  failures INTEGER NOT NULL,
  saved_bytes INTEGER NOT NULL,
  missed_bytes INTEGER NOT NULL,
  stored_bytes INTEGER NOT NULL
);

-- These stay empty without a bucket. See membership.h and upload_queue.h.
CREATE TABLE membership (fleet TEXT NOT NULL, location TEXT NOT NULL, position INTEGER NOT NULL);
CREATE TABLE ledger (name TEXT PRIMARY KEY, value TEXT NOT NULL);
CREATE TABLE unsettled (key TEXT PRIMARY KEY, previous TEXT) WITHOUT ROWID;
CREATE TABLE multipart (sha256 TEXT PRIMARY KEY, upload_id TEXT NOT NULL) WITHOUT ROWID;

CREATE TABLE shipments (
  version_id INTEGER PRIMARY KEY,
  arrived INTEGER NOT NULL,  -- The bucket has its bytes.
  due_at INTEGER             -- Null once its record is written too.
);
CREATE INDEX shipments_by_turn ON shipments (due_at) WHERE due_at IS NOT NULL;
CREATE TRIGGER shipment_removed AFTER DELETE ON versions BEGIN
  DELETE FROM shipments WHERE version_id = old.id;
END;
)sql",
    R"sql(
-- A job's own map gets entries and hashes of its own; see Target::scope. The folder's have none.
-- Key columns come first, or the integrity check of SQLite 3.40 reports NULLs that are not there.
CREATE TABLE scoped_entries (
  key TEXT NOT NULL,
  audience TEXT NOT NULL,
  scope TEXT NOT NULL DEFAULT '',
  version_id INTEGER NOT NULL,
  checked_at INTEGER NOT NULL,
  PRIMARY KEY (key, audience, scope)
) WITHOUT ROWID;
INSERT INTO scoped_entries SELECT key, audience, '', version_id, checked_at FROM entries;
DROP TABLE entries;
ALTER TABLE scoped_entries RENAME TO entries;
CREATE TABLE scoped_learned (
  key TEXT NOT NULL,
  scope TEXT NOT NULL DEFAULT '',
  sha256 TEXT NOT NULL,
  learned_at INTEGER NOT NULL,
  PRIMARY KEY (key, scope)
) WITHOUT ROWID;
INSERT INTO scoped_learned SELECT key, '', sha256, learned_at FROM learned;
DROP TABLE learned;
ALTER TABLE scoped_learned RENAME TO learned;

-- The last versions to have left the store. A client may still hold part of one.
CREATE TABLE former_versions (
  id INTEGER PRIMARY KEY,
  key TEXT NOT NULL,
  sha256 TEXT NOT NULL,
  size INTEGER NOT NULL,
  etag TEXT NOT NULL,
  used_at INTEGER NOT NULL,
  UNIQUE (key, sha256)
);
CREATE TRIGGER version_left AFTER DELETE ON versions WHEN old.status = 200 BEGIN
  DELETE FROM former_versions WHERE key = old.key AND sha256 = old.sha256;
  INSERT INTO former_versions VALUES (NULL, old.key, old.sha256, old.size, old.etag, old.used_at);
  DELETE FROM former_versions WHERE id <= (SELECT max(id) FROM former_versions) - 100000;
END;

-- See checksums.h. A blob that has none is hashed when it is next opened.
CREATE TABLE blob_checksums (sha256 TEXT PRIMARY KEY, checksums TEXT NOT NULL);
CREATE TRIGGER blob_checksums_removed AFTER DELETE ON blobs BEGIN
  DELETE FROM blob_checksums WHERE sha256 = old.sha256;
END;
ALTER TABLE partials ADD COLUMN checksums TEXT NOT NULL DEFAULT '';

CREATE INDEX private_versions ON versions (sha256) WHERE visibility > 0;

-- What a migration has left to the server, which has the secret. See rekeying.h.
CREATE TABLE pending_upgrades (name TEXT PRIMARY KEY) WITHOUT ROWID;
INSERT INTO pending_upgrades VALUES ('keys');

-- These three outlast the events that they come from. See acceptances.h and attention.h.
CREATE TABLE acceptances (
  key TEXT NOT NULL,
  batch INTEGER NOT NULL,
  previous TEXT NOT NULL,
  accepted TEXT NOT NULL,
  PRIMARY KEY (key, batch)
) WITHOUT ROWID;
CREATE INDEX acceptances_by_batch ON acceptances (batch);
INSERT INTO acceptances
  SELECT key, id, replace(substr(detail, instr(detail, ' in place of ') + 13), 'nothing', ''),
         substr(detail, 1, instr(detail, ' ') - 1)
  FROM events WHERE kind = 'accepted';

CREATE TABLE concerns (
  key TEXT NOT NULL,
  kind TEXT NOT NULL,
  detail TEXT NOT NULL,
  time INTEGER NOT NULL,
  PRIMARY KEY (key, kind)
);
INSERT OR REPLACE INTO concerns
  SELECT key, iif(kind IN ('fill_failed', 'drift'), 'fetch_failed', kind), detail, time
  FROM events LEFT JOIN (
    SELECT key, max(id) AS settled_by FROM events
    WHERE kind IN ('accepted', 'purged', 'mapping_replaced', 'mapping_removed', 'map_reloaded')
    GROUP BY key) USING (key)
  WHERE kind IN ('map_broken', 'damaged', 'fill_failed', 'drift', 'mismatch', 'wrong_source')
    AND NOT (kind = 'drift' AND (detail GLOB 'changed:*' OR detail GLOB 'gone:*'))
    AND key NOT GLOB 'aside:*' AND id > coalesce(settled_by, 0)
  ORDER BY id;

CREATE TABLE dismissals (
  key TEXT NOT NULL,
  kind TEXT NOT NULL,
  time INTEGER NOT NULL,
  PRIMARY KEY (key, kind)
) WITHOUT ROWID;
INSERT OR REPLACE INTO dismissals
  SELECT key, detail, time FROM events WHERE kind = 'dismissed' ORDER BY id;
)sql",
    R"sql(
-- See ban_rows.h.
CREATE TABLE bans (
  id INTEGER PRIMARY KEY AUTOINCREMENT,
  name TEXT NOT NULL UNIQUE,
  record TEXT NOT NULL,
  is_carried_out INTEGER NOT NULL DEFAULT 0
);
CREATE TRIGGER fleet_ban_added AFTER INSERT ON ledger WHEN new.name GLOB 'ban:*' BEGIN
  INSERT OR REPLACE INTO bans (name, record) VALUES (new.name, new.value);
END;
CREATE TRIGGER fleet_ban_lifted AFTER DELETE ON ledger WHEN old.name GLOB 'ban:*' BEGIN
  DELETE FROM bans WHERE name = old.name;
END;
INSERT INTO bans (name, record) SELECT name, value FROM ledger WHERE name GLOB 'ban:*';

-- See failures.h.
CREATE TABLE failures (
  id INTEGER PRIMARY KEY,
  key TEXT NOT NULL,
  job TEXT NOT NULL,
  status INTEGER NOT NULL,
  detail TEXT NOT NULL,
  requests INTEGER NOT NULL,
  first_seen INTEGER NOT NULL,
  last_seen INTEGER NOT NULL,
  UNIQUE (key, job)
);

ALTER TABLE drift ADD COLUMN has_live_source INTEGER NOT NULL DEFAULT 0;
)sql",
};

}  // namespace

std::int64_t schema_version() { return std::ssize(migrations); }

std::int64_t stored_schema_version(Database& database) {
  return database.number("PRAGMA user_version");
}

void migrate(Database& database) {
  for (std::int64_t step = stored_schema_version(database); step < schema_version(); ++step) {
    Transaction transaction(database);
    database.run_script(migrations.at(step));
    database.run_script(fmt::format("PRAGMA user_version = {}", step + 1));
    transaction.commit();
  }
}

}  // namespace mm
