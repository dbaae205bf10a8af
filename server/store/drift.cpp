#include "server/store/drift.h"

#include <fmt/format.h>

#include "server/store/activity.h"

namespace mm::drift {
namespace {

std::string hex_of(const std::optional<Sha256>& hash) { return hash ? hash->hex() : ""; }

}  // namespace

Finding record(Database& database, Finding finding, std::optional<bool> acknowledge) {
  const std::vector<Finding> rows = list(database, {.key = finding.key});
  const Finding before = rows.empty() ? Finding() : rows.front();
  finding.acknowledged = finding.is_dead() && acknowledge.value_or(before.acknowledged);
  finding.has_live_source =
      finding.has_live_source.value_or(before.has_live_source.value_or(false));
  const bool is_news =
      finding.state != before.state || finding.upstream_sha256 != before.upstream_sha256;
  if (is_news && (finding.state == changed || finding.state == gone)) {
    activity::note_event(database, {finding.checked_at, EventKind::drift_found, finding.key,
                                    fmt::format("{}: {}", finding.state, finding.detail)});
  }
  finding.id = database.number(
      "INSERT OR REPLACE INTO drift (key, state, sha256, upstream_sha256, detail, acknowledged,"
      " checked_at, has_live_source) VALUES (?, ?, ?, ?, ?, ?, ?, ?) RETURNING id",
      finding.key, finding.state, hex_of(finding.sha256), hex_of(finding.upstream_sha256),
      finding.detail, finding.acknowledged, finding.checked_at, finding.has_live_source);
  return finding;
}

void set_has_live_source(Database& database, const std::string& key, bool has_live_source) {
  database.run("UPDATE drift SET has_live_source = ? WHERE key = ?", has_live_source, key);
}

void forget(Database& database, const std::string& key) {
  database.run("DELETE FROM drift WHERE key = ?", key);
}

std::vector<Finding> list(Database& database, const PageRequest& page) {
  return database
      .query(fmt::format(
                 "SELECT key, state, sha256, upstream_sha256, detail, acknowledged, checked_at, id,"
                 " has_live_source FROM drift WHERE {} AND id < ?2 ORDER BY id DESC LIMIT ?3",
                 page.key.empty() ? "?1 = ''" : "key = ?1"),
             page.key, activity::id_bound(page), page.limit)
      .all<Finding>();
}

}  // namespace mm::drift
