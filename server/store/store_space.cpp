// The part of Store that keeps it within its limits.

#include <fmt/format.h>
#include <spdlog/spdlog.h>

#include <algorithm>
#include "server/metrics/metrics.h"
#include "server/store/store.h"

namespace mm {
namespace {

metrics::Counter evicted_files("evicted_files_total", "Stored files removed to make room.");
metrics::Counter evicted_bytes("evicted_bytes_total", "Size of the files removed to make room.");

// Files that may never be completed may evict others only while together they take less than 1/N of
// the cache. So a retry reuses the space that the first attempt freed, and evicts no more.
constexpr std::uint64_t parts_of_the_cache = 10;

// Space is reserved a little ahead, so that not every write has to ask for more.
std::uint64_t with_margin(const Growth& growth) {
  return std::min(growth.bytes + std::min(growth.bytes / 4, 64 * mib),
                  growth.size.value_or(open_end));
}

bool is_worth_resuming(const AbandonedPartial& partial, const StoreSettings& settings) {
  return partial.resumable && partial.updated_at > wall_time() - settings.abandon_after;
}

std::uint64_t size_of(const GcPlan& gc_plan) {
  std::uint64_t bytes = eviction::size_of(gc_plan.victims);
  for (const AbandonedPartial& partial : gc_plan.partials) bytes += partial.reserved;
  return bytes;
}

}  // namespace

Store::EvictionLease Store::hold(const std::string& key) {
  const std::scoped_lock lock(holds_mutex_);
  return {this, [this, place = holds_.insert(key)](const void* /*store*/) {
            const std::scoped_lock releasing(holds_mutex_);
            holds_.erase(place);
            marks_outdated_ = true;
          }};
}

bool Store::is_held(const std::string& key) const {
  const std::scoped_lock lock(holds_mutex_);
  return holds_.contains(key);
}

// Test the lease first, because a lease is released only after its mapping has been recorded.
bool Store::is_mapped(const std::string& key) const {
  return is_held(key) || hooks_.is_mapped(key);
}

bool Store::must_keep(const blob_rows::Holder& holder) const {
  return is_mapped(holder.key) || (holder.was_mapped && !hooks_.knows_map);
}

Result<std::uint64_t> Store::make_room(Partial& partial, const Growth& growth) {
  const std::scoped_lock lock(folder_.locks().space);
  if (growth.bytes != 0 && growth.bytes <= partial.reserved) return partial.reserved;
  Result<bool> fits = grow(partial, growth);
  if (fits && !*fits) {
    // Wait for the running commits, whose files are about to become evictable.
    std::ignore = std::unique_lock(commits_);
    fits = grow(partial, growth);
  }
  if (!fits) return fits.error();
  if (*fits) return partial.reserved;
  if (!growth.size) {
    return Error{
        Errc::no_space,
        fmt::format("there is no room for more than {} of a file of unknown size, for which "
                    "at most a tenth of the cache is evicted",
                    format_size(partial.reserved)),
        "give its size in the map, raise --max-size or lower --min-free"};
  }
  return Error{Errc::no_space,
               fmt::format("there is no room for {}, and not enough can be evicted",
                           format_size(*growth.size)),
               "raise --max-size, lower --min-free, or remove mappings"};
}

Result<bool> Store::grow(Partial& partial, const Growth& growth) {
  if (growth.size && partial.reserved == 0) {
    Result<bool> has_all = reserve(partial, *growth.size, growth, true);
    if (!has_all || *has_all) return has_all;
    // Space is reserved as the bytes arrive, but fail now if the whole file could never fit.
    const auto held = blobs_.lock();
    const Result<std::optional<GcPlan>> gc_plan = plan_room(*growth.size);
    if (!gc_plan) return gc_plan.error();
    if (!*gc_plan) return false;
    Result<bool> could_fit = has_room_outside(partial, *growth.size);
    if (!could_fit || !*could_fit) return could_fit;
  }
  const std::uint64_t ample = with_margin(growth);
  Result<bool> fits = reserve(partial, ample, growth, !growth.size);
  if (!fits || *fits) return fits;
  // Without the margin it may well fit, in what is free or else in what can be freed.
  const Result<std::uint64_t> missing =
      shortfall(settings_, ample - std::min(ample, partial.reserved));
  if (!missing) return missing.error();
  return reserve(partial, std::max(growth.bytes, ample - std::min(ample, *missing)), growth,
                 !growth.size);
}

// Removes nothing unless that makes enough room.
Result<bool> Store::reserve(Partial& partial, std::uint64_t room, const Growth& growth,
                            bool is_speculative) {
  const std::uint64_t more = room - std::min(room, partial.reserved);
  const Result<std::uint64_t> missing = shortfall(settings_, more);
  if (!missing) return missing.error();
  if (*missing != 0) {
    const auto held = blobs_.lock();
    const Result<std::optional<GcPlan>> planned = plan_room(more);
    if (!planned) return planned.error();
    const std::optional<GcPlan>& gc_plan = *planned;
    if (!gc_plan) return false;
    const std::uint64_t others = partials_.speculative_bytes() - partial.speculative;
    Result<bool> may_evict = is_speculative ? is_within_share(*gc_plan, others + room) : true;
    if (!may_evict || !*may_evict) return may_evict;
    MM_TRY(remove(*gc_plan));
  }
  if (Result<bool> fits = has_room_outside(partial, more); !fits || !*fits) return fits;
  MM_TRY(partials_.reserve(partial, room, room == growth.size));
  // A file of known size that fits without eviction does not count as speculative.
  if (is_speculative && (*missing != 0 || !growth.size)) partials_.set_speculative(partial, room);
  return true;
}

// What would have to be removed, or nothing if removing all we can is not enough. The caller holds
// the blob lock, since a file in mid-commit is counted twice.
Result<std::optional<GcPlan>> Store::plan_room(std::uint64_t wanted) {
  if (wanted > settings_.max_size.value_or(open_end)) return std::nullopt;
  MM_TRY(blobs_.remove_stranded());
  const Result<std::uint64_t> missing = shortfall(settings_, wanted);
  Result<GcPlan> gc_plan = missing ? plan_gc(*missing, true) : missing.error();
  if (!gc_plan) return gc_plan.error();
  if (size_of(*gc_plan) < *missing) return std::nullopt;
  return std::optional(std::move(*gc_plan));
}

Result<bool> Store::is_within_share(const GcPlan& gc_plan, std::uint64_t speculative) {
  const auto is_worth_keeping = [this](const AbandonedPartial& partial) {
    return is_worth_resuming(partial, settings_) && !partial.is_mostly_empty;
  };
  if (gc_plan.victims.empty() && std::ranges::none_of(gc_plan.partials, is_worth_keeping))
    return true;
  const std::uint64_t least = speculative * parts_of_the_cache;
  const eviction::IsMapped mapped = [this](const std::string& key) { return is_mapped(key); };
  return catalog_->read([&](Database& database) {
    return eviction::usage(database).blob_bytes >= least &&
           eviction::size_of(
               eviction::choose(database, least, mapped, hooks_.claim != nullptr).victims) >= least;
  });
}

// The private folder may be on another disk, where evicting public files frees nothing.
Result<bool> Store::has_room_outside(const Partial& partial, std::uint64_t wanted) {
  const FileArea& area = folder_.area_of(partial.file->path());
  if (&area == &folder_.main()) return true;
  const Result<DiskSpace> own = disk_.space(area.root);
  const Result<DiskSpace> main = own ? disk_.space(folder_.path()) : own;
  if (!main) return main.error();
  return own->capacity == main->capacity ||
         eviction::shortfall({.min_free = settings_.min_free}, {}, *own, wanted) == 0;
}

Result<std::uint64_t> Store::shortfall(const StoreSettings& limits, std::uint64_t wanted) {
  const Result<eviction::Usage> usage = catalog_->read(eviction::usage);
  if (!usage) return usage.error();
  const Result<DiskSpace> space = disk_.space(folder_.path());
  if (!space) return space.error();
  return eviction::shortfall(limits, *usage, *space, wanted);
}

// Continues when a catalog write fails, since eviction is needed most on a full disk.
Result<std::vector<eviction::Victim>> Store::choose_victims(std::uint64_t bytes, bool is_routine) {
  if (bytes == 0) return std::vector<eviction::Victim>();
  std::ignore = flush_accesses();
  const eviction::IsMapped mapped = [this](const std::string& key) { return is_mapped(key); };
  const auto choose = [&] {
    return eviction::choose_confirmed(*catalog_, bytes, mapped, hooks_.is_in_bucket);
  };
  Result<eviction::Choice> choice = choose();
  const bool may_unmark = hooks_.knows_map && !(hooks_.is_short_lived && is_routine);
  if (choice && eviction::size_of(choice->victims) < bytes && may_unmark &&
      marks_outdated_.exchange(false)) {
    // Files that have left the map are evicted last, in case the map edit was a mistake.
    const Result<eviction::IsMapped> elsewhere = hooks_.read_other_maps();
    const eviction::IsMapped anywhere = [&](const std::string& key) {
      return is_mapped(key) || (*elsewhere)(key);
    };
    const Result<std::size_t> count =
        elsewhere ? catalog_->write(Durability::relaxed, eviction::unmark, anywhere)
                  : elsewhere.error();
    if (!count) marks_outdated_ = true;
    if (count && *count != 0)
      spdlog::warn("room is short, so {} file(s) that have left the map may now be evicted",
                   *count);
    choice = choose();
  }
  if (!choice) return choice.error();
  if (!choice->mapped.empty()) {
    std::ignore = catalog_->write(Durability::relaxed, eviction::mark, choice->mapped);
  }
  return std::move(choice->victims);
}

// Plans to remove the partials not worth resuming. Then, until `bytes` are freed: mostly empty
// partials, cache entries, and the other partials.
Result<GcPlan> Store::plan_gc(std::uint64_t bytes, bool is_routine) {
  Result<std::vector<AbandonedPartial>> abandoned = partials_.abandoned();
  if (!abandoned) return abandoned.error();
  GcPlan gc_plan;
  std::vector<AbandonedPartial> useful;
  for (AbandonedPartial& partial : *abandoned) {
    (is_worth_resuming(partial, settings_) ? useful : gc_plan.partials)
        .push_back(std::move(partial));
  }
  const auto take_useful = [&](bool mostly_empty) {
    std::uint64_t freed = size_of(gc_plan);
    for (const AbandonedPartial& partial : useful) {
      if (freed >= bytes || partial.is_mostly_empty != mostly_empty) continue;
      freed += partial.reserved;
      gc_plan.partials.push_back(partial);
    }
  };
  take_useful(true);
  Result<std::vector<eviction::Victim>> victims =
      choose_victims(bytes - std::min(bytes, size_of(gc_plan)), is_routine);
  if (!victims) return victims.error();
  gc_plan.victims = std::move(*victims);
  take_useful(false);
  return gc_plan;
}

Result<void> Store::remove(const GcPlan& gc_plan) {
  for (const AbandonedPartial& partial : gc_plan.partials) {
    MM_TRY(partials_.remove_abandoned(partial.name));
  }
  for (const eviction::Victim& victim : gc_plan.victims) {
    MM_TRY(evict(victim));
    evicted_files.add();
    evicted_bytes.add(victim.size);
  }
  return {};
}

// Readers keep the file open, so they are not disturbed.
Result<void> Store::evict(const eviction::Victim& victim) {
  const auto held = blobs_.lock();
  const auto let_go = [&](Database& database) {
    eviction::forget(database, victim.sha256);
    blob_rows::mark(database, victim.sha256, blob_rows::in_transit);
  };
  const bool is_noted = catalog_->write(Durability::relaxed, let_go).has_value();
  // If the disk is too full for that write, remove the file first; its last close frees space.
  if (!is_noted) MM_TRY(disk_.remove(blobs_.path_of(victim.sha256)));
  hooks_.on_changed(blob_key(victim.sha256));
  for (const std::string& key : victim.keys) hooks_.on_changed(key);
  if (!is_noted) MM_TRY(catalog_->write(Durability::relaxed, let_go));
  return blobs_.remove(victim.sha256);
}

Result<GcPlan> Store::gc(const GcOptions& how) {
  const std::scoped_lock lock(folder_.locks().space);
  const auto held = blobs_.lock();
  if (!how.dry_run) MM_TRY(partials_.remove_strays());
  if (!how.dry_run) MM_TRY(blobs_.remove_stranded());

  StoreSettings limits = settings_;
  if (how.max_size) limits.max_size = how.max_size;
  const Result<std::uint64_t> missing = shortfall(limits, 0);
  if (!missing) return missing.error();
  Result<GcPlan> gc_plan = plan_gc(*missing, how.is_routine);
  if (gc_plan && !how.dry_run) MM_TRY(remove(*gc_plan));
  return gc_plan;
}

}  // namespace mm
