#include "server/store/purge.h"

#include <map>
#include <set>

#include "server/store/acceptances.h"
#include "server/store/activity.h"
#include "server/store/blob_refs.h"
#include "server/store/detached.h"

namespace mm {
namespace {

struct Forgotten {
  Purged purged;
  std::vector<eviction::Victim> orphans;
};

using Sizes = std::map<Sha256, std::uint64_t>;

// The versions move to keys named by their hashes, so that a pinned file stays on record.
std::uint64_t detach_versions(Database& database, const std::string& key, Sizes& files) {
  for (Rows rows = database.query("SELECT sha256, size FROM versions WHERE key = ?", key);
       rows.next();) {
    files.emplace(rows.sha256(0), rows.size(1));
  }
  // A client may still hold part of one of these versions.
  database.run(
      "INSERT OR REPLACE INTO former_versions SELECT NULL, key, sha256, size, etag, used_at"
      " FROM versions WHERE key = ? AND status = 200",
      key);
  database.run("DELETE FROM entries WHERE key = ?", key);
  database.run("DELETE FROM learned WHERE key = ?", key);
  database.run("DELETE FROM companions WHERE key = ?", key);
  database.run("DELETE FROM shipments WHERE version_id IN (SELECT id FROM versions WHERE key = ?)",
               key);
  return database.run(
      "UPDATE versions SET key = ? || 'sha256:' || sha256, source = 'purged', kept = 0"
      " WHERE key = ?",
      detached_prefix, key);
}

std::vector<std::string> other_keys(Database& database, const Sha256& sha256) {
  std::set<std::string> keys;
  for (const blob_refs::Provenance& place : blob_refs::provenance(database, sha256)) {
    if (!place.key.starts_with(detached_prefix)) keys.insert(place.key);
  }
  return {keys.begin(), keys.end()};
}

Forgotten forget_keys(Database& database, const Store& store,
                      const std::vector<std::string>& keys) {
  Forgotten forgotten;
  Sizes files;
  for (const std::string& key : keys) {
    detach_versions(database, detached_key(key), files);
    const std::uint64_t count = detach_versions(database, key, files);
    acceptances::forget(database, key);
    if (count != 0) activity::note_event(database, {wall_time(), EventKind::purged, key, ""});
    forgotten.purged.versions += count;
  }
  for (const auto& [sha256, size] : files) {
    std::vector<std::string> others = other_keys(database, sha256);
    const bool is_pinned = store.is_mapped(blob_key(sha256));
    if (!is_pinned) {
      database.run("DELETE FROM versions WHERE sha256 = ? AND source = 'purged'", sha256);
    }
    if (is_pinned || !others.empty()) {
      if (size != 0) forgotten.purged.kept.push_back({sha256, size, std::move(others)});
    } else {
      forgotten.orphans.push_back({sha256, size});
      if (blob_rows::find(database, sha256)) forgotten.purged.freed += size;
    }
  }
  return forgotten;
}

}  // namespace

Result<Purged> purge(Store& store, const std::vector<std::string>& keys) {
  const auto held = store.blobs().lock();
  const Result<Forgotten> forgotten =
      store.catalog().write(Durability::full, forget_keys, store, keys);
  if (!forgotten) return forgotten.error();
  for (const std::string& key : keys) {
    store.invalidate(key);
    store.invalidate(detached_key(key));
  }
  for (const eviction::Victim& orphan : forgotten->orphans) MM_TRY(store.evict(orphan));
  return forgotten->purged;
}

Result<bool> may_be_mapped_elsewhere(Store& store, const std::string& key) {
  return store.catalog().read([&](Database& database) {
    const bool was_mapped =
        database.number("SELECT count(*) FROM versions WHERE key = ? AND kept", key) != 0;
    return store.must_keep({.key = key, .was_mapped = was_mapped});
  });
}

}  // namespace mm
