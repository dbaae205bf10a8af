#include "server/store/confirmed_eviction.h"

#include <set>

namespace mm::eviction {
namespace {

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

}  // namespace mm::eviction
