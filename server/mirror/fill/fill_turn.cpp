#include "server/mirror/fill/fill_turn.h"

#include "server/mirror/cache/memory_cache.h"
#include "server/store/detached.h"
#include "server/store/versions.h"

namespace mm {
namespace {

constexpr Duration pause_between_tries = 10ms;
// A client with a stale copy waits only for a new version that is already arriving.
constexpr Duration patience_with_fallback = 500ms;
// The time between a lookup and the start of its fill.
constexpr Duration just_before = 1s;

std::string lease_name_of(const FillSpec& spec) {
  return "fill " + (spec.sha256 && spec.entry.auth_scope.empty() ? spec.sha256->hex() : spec.id);
}

// Whether another process has done this fill's work since `began`. Blocks.
bool is_done_elsewhere(FillContext& fill_context, const FillSpec& spec, Time began,
                       bool has_waited) {
  Store& store = fill_context.store;
  const Result<KeyRecord> known = store.catalog().read(versions::record_of_key, spec.entry);
  std::optional<Version> found;
  if (known && known->entry &&
      known->entry->checked_at >= (spec.previous ? began : began - just_before))
    found = known->entry->version;
  // The lookup adopts a pinned file that has come under another name.
  if (!found && has_waited && spec.sha256 && spec.hash_policy != HashPolicy::none) {
    const Result<std::optional<Version>> readable =
        store.find_readable(*spec.sha256, spec.entry.key);
    if (readable) found = *readable;
  }
  if (!found || spec.sha256.value_or(found->sha256) != found->sha256 ||
      !status_of(store.blobs().path_of(found->sha256)))
    return false;
  fill_context.memory_cache.forget(spec.entry.key);
  return true;
}

}  // namespace

Task<FillTurn> wait_for_turn(FillContext& fill_context, Fill& fill) {
  const FillSpec& spec = fill.spec();
  // A parent shares one fetch among its children, and may be the server of this very folder.
  if (spec.is_staged || std::ranges::count(spec.sources, Source::Kind::parent, &Source::kind) != 0)
    co_return FillTurn();
  Store& store = fill_context.store;
  const std::string name = lease_name_of(spec);
  const Time began = wall_time();
  FillTurn turn{.lease = store.folder().locks().try_lease(name)};
  const bool has_waited = !turn.lease;
  if (has_waited && fill.demand() != Demand::body) co_return FillTurn{.is_needless = true};

  const Duration stall_timeout = fill_context.upstream_config.settings.stall_timeout;
  Instant deadline = now() + (spec.has_fallback ? patience_with_fallback : stall_timeout);
  if (has_waited) fill.set_waiting(true);
  for (std::optional<Time> seen; !turn.lease && !fill_context.is_closing();) {
    if (now() >= deadline) {
      // Its fill may have another id, so any write to an unfinished file counts as its progress.
      const Result<std::optional<Time>> written =
          co_await fill_context.workers.run(&Partials::last_write_elsewhere, store.partials());
      if (!written || *written <= seen) break;
      seen = *written;
      deadline = now() + stall_timeout;
    }
    co_await fill_context.sleep_until(now() + pause_between_tries);
    turn.lease = store.folder().locks().try_lease(name);
  }
  if (has_waited) fill.set_waiting(false);
  // The fill may have been started just after the other process had stored the file.
  const bool is_first_fetch = !spec.previous && !spec.entry.key.starts_with(detached_prefix);
  if (has_waited || is_first_fetch)
    turn.is_needless =
        co_await fill_context.workers.run(is_done_elsewhere, fill_context, spec, began, has_waited);
  co_return turn;
}

}  // namespace mm
