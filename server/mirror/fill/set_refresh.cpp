#include "server/mirror/fill/set_refresh.h"

#include "server/mirror/cache/memory_cache.h"
#include "server/mirror/fill/fill.h"
#include "server/mirror/fill/fill_runner.h"
#include "server/mirror/fill/model_check.h"
#include "server/store/sets.h"
#include "server/store/versions.h"

namespace mm {
namespace {

bool is_gone(const Error& error) {
  return error.upstream_status == 404 || error.upstream_status == 410;
}

// Whether the new versions are still tied to a stored file that is not among them.
bool needs_more_than(Store& store, const std::vector<const FillSpec*>& fetched) {
  if (fetched.empty()) return true;
  const Result<std::vector<sets::Stored>> others =
      store.catalog().read(sets::stored_beside, fetched.front()->entry);
  return !others || others->size() >= fetched.size();
}

// `fetched` are the members that upstream still has.
Result<void> switch_set(FillContext& fill_context, const std::vector<const FillSpec*>& fetched) {
  Store& store = fill_context.store;
  std::vector<std::string> keys;
  std::vector<Version> before;
  std::vector<Version> after;
  std::vector<NewVersion> new_versions;
  bool has_changed = false;
  for (const FillSpec* member : fetched) {
    const Result<KeyRecord> known = store.catalog().read(
        versions::record_of_key, EntryKey{member->entry.key, sets::staged, member->entry.scope});
    if (!known) return known.error();
    if (!known->entry)
      return Error{Errc::busy, "the new set does not fit in the store", "raise --max-size"};
    keys.push_back(member->entry.key);
    before.push_back(*member->previous);
    after.push_back(known->entry->version);
    new_versions.push_back({.version = after.back(), .scope = member->entry.scope});
    has_changed = has_changed || after.back().sha256 != before.back().sha256;
  }

  if (const std::optional<Mismatch> mismatch =
          has_changed ? find_mismatch(store, after) : std::nullopt) {
    report(store, *mismatch);
    // Upstream is probably halfway through its own switch.
    if (!find_mismatch(store, before))
      return Error{Errc::wrong_bytes, mismatch->detail, "publish both files together"};
  }
  return fill_context.memory_cache.change_together(keys, [&] {
    return store.catalog().write(Durability::relaxed, sets::switch_to, new_versions, wall_time());
  });
}

}  // namespace

Task<Result<void>> refresh_set(FillContext& fill_context, const std::vector<FillSpec>& members) {
  std::vector<const FillSpec*> fetched;
  std::optional<Error> lost;
  for (const FillSpec& member : members) {
    const auto fill = std::make_shared<Fill>(member);
    const Result<void> filled = co_await run_fill(fill_context, fill);
    if (filled) {
      fetched.push_back(&member);
    } else if (is_gone(filled.error())) {
      lost = filled.error();
    } else {
      co_return filled;
    }
  }
  // A file that the set still needs cannot be left behind.
  if (lost) {
    const bool is_needed =
        co_await fill_context.workers.run(needs_more_than, fill_context.store, fetched);
    if (is_needed) co_return *lost;
  }
  co_return co_await fill_context.workers.run(switch_set, fill_context, fetched);
}

}  // namespace mm
