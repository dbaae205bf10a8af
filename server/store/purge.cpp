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

// Why the version must stay, if it must.
std::optional<Error> need_for_version(Database& database, const Store& store,
                                      const std::string& key, const Sha256& sha256) {
  if (database.number("SELECT 1 FROM entries e JOIN versions v ON v.id = e.version_id"
                      " WHERE e.key = ? AND v.sha256 = ?",
                      key, sha256) != 0)
    return Error{Errc::conflict, "jobs get this version", "remove all that is stored of its URL"};
  if (store.is_mapped(blob_key(sha256)) &&
      other_keys(database, sha256).size() <= (key.empty() ? 0U : 1U))
    return Error{Errc::conflict, "a mapping is pinned to this file", "remove the mapping first"};
  return std::nullopt;
}

Forgotten forget_version(Database& database, const std::string& key, const Sha256& sha256) {
  const std::string detached = detached_key(key.empty() ? blob_key(sha256) : key);
  database.run(
      "DELETE FROM entries WHERE key = ?1 AND version_id IN"
      " (SELECT id FROM versions WHERE key = ?1 AND sha256 = ?2)",
      detached, sha256);
  Forgotten forgotten;
  forgotten.purged.versions = database.run(
      "DELETE FROM versions WHERE key IN (?, ?) AND sha256 = ?", key, detached, sha256);
  const std::uint64_t size = blob_rows::find(database, sha256).value_or(blob_rows::Row()).size;
  if (std::vector<std::string> others = other_keys(database, sha256); !others.empty()) {
    forgotten.purged.kept.push_back({sha256, size, std::move(others)});
  } else if (forgotten.purged.versions != 0 || key.empty()) {
    forgotten.orphans.push_back({sha256, size});
    forgotten.purged.freed = size;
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

Result<void> purge_file(Store& store, const Sha256& sha256) {
  const auto row = store.catalog().read(blob_rows::find, sha256);
  const auto holders = row ? store.catalog().read(blob_rows::holders, sha256) : row.error();
  if (!holders) return holders.error();
  if (!*row && holders->empty()) return {};
  eviction::Victim file{sha256};
  for (const blob_rows::Holder& holder : *holders) file.keys.push_back(holder.key);
  return store.evict(file);
}

Result<Purged> purge_version(Store& store, const std::string& key, const Sha256& sha256) {
  const auto held = store.blobs().lock();
  const Result<std::optional<Error>> checked =
      store.catalog().read(need_for_version, store, key, sha256);
  if (!checked) return checked.error();
  if (const std::optional<Error>& need = *checked) return *need;
  const Result<Forgotten> forgotten =
      store.catalog().write(Durability::full, forget_version, key, sha256);
  if (!forgotten) return forgotten.error();
  store.invalidate(key);
  for (const eviction::Victim& orphan : forgotten->orphans)
    MM_TRY(purge_file(store, orphan.sha256));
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
