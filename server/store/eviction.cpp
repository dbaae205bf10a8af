#include "server/store/eviction.h"

#include <fmt/format.h>
#include <map>

#include <set>
#include "server/store/records.h"

namespace mm::eviction {
namespace {

std::uint64_t excess(std::uint64_t amount, std::uint64_t limit) {
  return amount > limit ? amount - limit : 0;
}

// Least recently used first. Two ordered scans are merged, so nothing is sorted.
std::string candidates(bool has_bucket) {
  const auto select = [](std::string_view is_safe, std::string_view condition) {
    return fmt::format(
        "SELECT id, key, sha256, (SELECT size FROM blobs WHERE sha256 = v.sha256),"
        " (SELECT count(*) FROM versions WHERE sha256 = v.sha256), {} AS is_safe, used_at"
        " FROM versions v WHERE {}",
        is_safe, condition);
  };
  const std::string in_bucket = select(
      "(SELECT min(arrived AND due_at IS NULL) FROM versions same"
      " JOIN shipments ON version_id = same.id WHERE same.sha256 = v.sha256)",
      "kept = 1 AND visibility = 0 AND is_safe");
  return fmt::format("{} {} ORDER BY used_at", select("0", "kept = 0"),
                     has_bucket ? "UNION ALL " + in_bucket : "");
}

// A pin maps its bytes, whichever key they came under.
bool is_wanted(const Rows& version, const IsMapped& is_mapped) {
  return is_mapped(version.text(1)) || is_mapped(blob_key(version.sha256(2)));
}

// Limits the requests to a bucket that has lost many files, since a fill may be waiting.
constexpr int max_choices = 4;

bool is_marked(Database& database, const Sha256& sha256) {
  return database.number("SELECT count(*) FROM versions WHERE sha256 = ? AND +kept", sha256) != 0;
}

Result<bool> are_all_safe(Catalog& catalog, const std::vector<Victim>& victims,
                          const IsInBucket& is_in_bucket, std::set<Sha256>& safe) {
  bool are_safe = true;
  for (const Victim& victim : victims) {
    if (safe.contains(victim.sha256)) continue;
    Result<bool> marked = catalog.read(is_marked, victim.sha256);
    if (!marked) return marked;
    Result<bool> is_safe = *marked ? is_in_bucket(victim.sha256, victim.size) : true;
    if (!is_safe) return is_safe;
    if (*is_safe) safe.insert(victim.sha256);
    are_safe = are_safe && *is_safe;
  }
  return are_safe;
}

}  // namespace

Usage usage(Database& database) {
  Rows rows =
      database.query("SELECT blobs, bytes, (SELECT total(reserved) FROM partials) FROM totals");
  return rows.next() ? Usage{rows.size(0), rows.size(1), rows.size(2)} : Usage{};
}

std::uint64_t shortfall(const StoreSettings& limits, const Usage& usage, const DiskSpace& space,
                        std::uint64_t wanted) {
  const std::uint64_t used = usage.blob_bytes + usage.partial_bytes;
  const std::uint64_t floor = limits.min_free.value_or(space.capacity / 20);
  return std::max(excess(used + wanted, limits.max_size.value_or(open_end)),
                  excess(floor + wanted, space.available));
}

Choice choose(Database& database, std::uint64_t bytes, const IsMapped& is_mapped, bool has_bucket) {
  std::vector<Victim> victims;
  std::vector<std::int64_t> mapped;
  std::map<Sha256, std::vector<std::string>> keys_seen;
  std::uint64_t freed = 0;
  for (Rows rows = database.query(candidates(has_bucket)); freed < bytes && rows.next();) {
    if (rows.integer(5) == 0 && is_wanted(rows, is_mapped)) {
      mapped.push_back(rows.integer(0));
      continue;
    }
    // A shared blob is as recent as the most recent of its versions.
    std::vector<std::string>& keys = keys_seen[rows.sha256(2)];
    keys.push_back(rows.text(1));
    if (keys.size() < rows.size(4)) continue;
    victims.push_back({rows.sha256(2), rows.size(3), std::move(keys)});
    freed += rows.size(3);
  }
  return {std::move(victims), std::move(mapped)};
}

Result<Choice> choose_confirmed(Catalog& catalog, std::uint64_t bytes, const IsMapped& is_mapped,
                                const IsInBucket& is_in_bucket) {
  std::set<Sha256> safe;
  for (int count = 0; is_in_bucket && count < max_choices; ++count) {
    Result<Choice> choice = catalog.read(choose, bytes, is_mapped, true);
    if (!choice) return choice;
    const Result<bool> are_safe = are_all_safe(catalog, choice->victims, is_in_bucket, safe);
    if (!are_safe) break;
    if (*are_safe) return choice;
  }
  return catalog.read(choose, bytes, is_mapped, false);
}

void mark(Database& database, const std::vector<std::int64_t>& versions) {
  for (const std::int64_t id : versions) {
    database.run("UPDATE versions SET kept = 1 WHERE id = ?", id);
    // Upload again: while the version was only cached, the bucket was free to drop it.
    database.run("UPDATE shipments SET due_at = coalesce(due_at, 0) WHERE version_id = ?", id);
  }
}

void mark_used_since(Database& database, Time since, const IsMapped& is_mapped) {
  std::vector<std::int64_t> mapped;
  for (Rows rows = database.query(
           "SELECT id, key, sha256 FROM versions WHERE kept = 0 AND used_at >= ?", since);
       rows.next();) {
    if (is_wanted(rows, is_mapped)) mapped.push_back(rows.integer(0));
  }
  mark(database, mapped);
}

std::size_t unmark(Database& database, const IsMapped& is_mapped) {
  std::vector<std::int64_t> unmapped;
  for (Rows rows = database.query("SELECT id, key, sha256 FROM versions WHERE kept = 1");
       rows.next();) {
    if (!is_wanted(rows, is_mapped)) unmapped.push_back(rows.integer(0));
  }
  for (const std::int64_t id : unmapped) {
    database.run("UPDATE versions SET kept = 0 WHERE id = ?", id);
  }
  return unmapped.size();
}

void forget(Database& database, const Sha256& sha256) {
  database.run(
      "DELETE FROM entries WHERE (key, version_id) IN"
      " (SELECT key, id FROM versions WHERE sha256 = ?)",
      sha256);
  database.run("DELETE FROM versions WHERE sha256 = ?", sha256);
}

std::uint64_t size_of(const std::vector<Victim>& victims) {
  std::uint64_t bytes = 0;
  for (const Victim& victim : victims) bytes += victim.size;
  return bytes;
}

}  // namespace mm::eviction
