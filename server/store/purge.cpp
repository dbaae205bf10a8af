#include "server/store/purge.h"

#include "server/store/activity.h"
#include "server/store/aside.h"

namespace mm {
namespace {

struct Forgotten {
  std::uint64_t versions = 0;
  std::vector<eviction::Victim> orphans;
};

Forgotten forget_key(Database& database, const std::string& key) {
  Forgotten forgotten;
  for (Rows rows = database.query(
           "SELECT DISTINCT sha256, size FROM versions v WHERE key IN (?1, ?2 || ?1) AND NOT EXISTS"
           " (SELECT 1 FROM versions WHERE sha256 = v.sha256 AND key != ?1 AND instr(key, ?2) != "
           "1)",
           key, aside_prefix);
       rows.next();) {
    forgotten.orphans.push_back({rows.sha256(0), rows.size(1)});
  }
  database.run("DELETE FROM entries WHERE key = ?", key);
  database.run("DELETE FROM learned WHERE key = ?", key);
  forgotten.versions = database.run("DELETE FROM versions WHERE key = ?", key);
  if (forgotten.versions != 0) activity::note_event(database, {wall_time(), "purged", key, ""});
  return forgotten;
}

}  // namespace

Result<Purged> purge(Store& store, const std::string& key) {
  const auto held = store.blobs().lock();
  const Result<Forgotten> forgotten = store.catalog().write(Durability::full, forget_key, key);
  if (!forgotten) return forgotten.error();
  for (const eviction::Victim& orphan : forgotten->orphans) MM_TRY(store.evict(orphan));
  return Purged{forgotten->versions, eviction::size_of(forgotten->orphans)};
}

}  // namespace mm
