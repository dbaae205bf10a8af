// The part of Store that keeps it within its limits.

#include <fmt/format.h>
#include <spdlog/spdlog.h>

#include "server/monitor/metrics.h"
#include "server/store/store.h"

namespace mm {
namespace {

metrics::Counter evicted_files("evicted_files_total", "Stored files removed to make room.");
metrics::Counter evicted_bytes("evicted_bytes_total", "Size of the files removed to make room.");

std::uint64_t size_of(const Surplus& surplus) {
  std::uint64_t bytes = eviction::size_of(surplus.victims);
  for (const AbandonedPartial& partial : surplus.partials) bytes += partial.reserved;
  return bytes;
}

}  // namespace

Store::Hold Store::hold(const std::string& key) {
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

// In this order, because a hold is let go only after its mapping has been recorded.
bool Store::is_mapped(const std::string& key) const {
  return is_held(key) || hooks_.is_mapped(key);
}

bool Store::must_keep(const blob_rows::Holder& holder) const {
  return is_mapped(holder.key) || (holder.was_mapped && !hooks_.knows_map);
}

Result<void> Store::make_room(Partial& partial, std::uint64_t size, bool is_exact) {
  const std::uint64_t more = size - std::min(size, partial.reserved);
  const std::scoped_lock lock(space_mutex_);
  Result<bool> fits = free_space_for(more);
  if (fits && !*fits) {
    // What is being committed right now is about to become evictable.
    std::ignore = std::unique_lock(commits_);
    fits = free_space_for(more);
  }
  if (!fits) return fits.error();
  if (*fits) return partials_.reserve(partial, size, is_exact);
  return Error{
      Errc::no_space,
      fmt::format("there is no room for {}, and not enough can be evicted", format_size(size)),
      "raise --max-size, lower --min-free, or remove mappings"};
}

Result<std::uint64_t> Store::shortfall(const StoreSettings& limits, std::uint64_t wanted) {
  const Result<eviction::Usage> usage = catalog_->read(eviction::usage);
  if (!usage) return usage.error();
  const Result<DiskSpace> space = disk_.space(folder_.path());
  if (!space) return space.error();
  return eviction::shortfall(limits, *usage, *space, wanted);
}

// It goes on when a write fails, since a full disk is when it is needed most.
Result<std::vector<eviction::Victim>> Store::choose_victims(std::uint64_t bytes, bool is_routine) {
  if (bytes == 0) return std::vector<eviction::Victim>();
  std::ignore = flush_uses();
  const eviction::IsMapped mapped = [this](const std::string& key) { return is_mapped(key); };
  const bool has_bucket = hooks_.claim != nullptr;
  Result<eviction::Choice> choice = catalog_->read(eviction::choose, bytes, mapped, has_bucket);
  const bool may_unmark = hooks_.knows_map && !(hooks_.is_guest && is_routine);
  if (choice && eviction::size_of(choice->victims) < bytes && may_unmark &&
      marks_outdated_.exchange(false)) {
    // What has left the map goes last, in case that was a mistake.
    const Result<std::size_t> count =
        catalog_->write(Durability::relaxed, eviction::unmark, mapped);
    if (!count) marks_outdated_ = true;
    if (count && *count != 0)
      spdlog::warn("room is short, so {} file(s) that have left the map may now be evicted",
                   *count);
    choice = catalog_->read(eviction::choose, bytes, mapped, has_bucket);
  }
  if (!choice) return choice.error();
  if (!choice->mapped.empty()) {
    std::ignore = catalog_->write(Durability::relaxed, eviction::mark, choice->mapped);
  }
  return std::move(choice->victims);
}

// The partials that are of no more use; then, to make up `bytes`, cache entries and other partials.
Result<Surplus> Store::find_surplus(std::uint64_t bytes, bool is_routine) {
  const Time expired_at = wall_time() - settings_.abandon_after;
  Result<std::vector<AbandonedPartial>> abandoned = partials_.abandoned();
  if (!abandoned) return abandoned.error();
  Surplus surplus;
  std::vector<AbandonedPartial> useful;
  for (AbandonedPartial& partial : *abandoned) {
    const bool is_useful = partial.resumable && partial.updated_at > expired_at;
    (is_useful ? useful : surplus.partials).push_back(std::move(partial));
  }
  Result<std::vector<eviction::Victim>> victims =
      choose_victims(bytes - std::min(bytes, size_of(surplus)), is_routine);
  if (!victims) return victims.error();
  surplus.victims = std::move(*victims);

  std::uint64_t freed = size_of(surplus);
  for (auto partial = useful.begin(); partial != useful.end() && freed < bytes; ++partial) {
    freed += partial->reserved;
    surplus.partials.push_back(*partial);
  }
  return surplus;
}

Result<void> Store::remove(const Surplus& surplus) {
  for (const AbandonedPartial& partial : surplus.partials) {
    MM_TRY(partials_.remove_abandoned(partial.name));
  }
  for (const eviction::Victim& victim : surplus.victims) {
    MM_TRY(evict(victim));
    evicted_files.add();
    evicted_bytes.add(victim.size);
  }
  return {};
}

// Removes nothing unless that makes enough room.
Result<bool> Store::free_space_for(std::uint64_t wanted) {
  Result<std::uint64_t> missing = shortfall(settings_, wanted);
  if (missing && *missing == 0) return true;
  if (wanted > settings_.max_size.value_or(open_end)) return false;

  // Measured again under the lock: a file in mid-commit is counted twice.
  const auto held = blobs_.lock();
  MM_TRY(blobs_.remove_stranded());
  missing = shortfall(settings_, wanted);
  if (!missing) return missing.error();
  const Result<Surplus> surplus = find_surplus(*missing, true);
  if (!surplus) return surplus.error();
  if (size_of(*surplus) < *missing) return false;
  MM_TRY(remove(*surplus));
  return true;
}

// Whoever is reading the file keeps it open, and is not disturbed.
Result<void> Store::evict(const eviction::Victim& victim) {
  const auto held = blobs_.lock();
  const auto let_go = [&](Database& database) {
    eviction::forget(database, victim.sha256);
    blob_rows::mark(database, victim.sha256, blob_rows::in_transit);
  };
  const bool is_noted = catalog_->write(Durability::relaxed, let_go).has_value();
  // A disk that is too full for that has room once the file has gone and nobody holds it open.
  if (!is_noted) MM_TRY(disk_.remove(blobs_.path_of(victim.sha256)));
  hooks_.on_changed(blob_key(victim.sha256));
  for (const std::string& key : victim.keys) hooks_.on_changed(key);
  if (!is_noted) MM_TRY(catalog_->write(Durability::relaxed, let_go));
  return blobs_.remove(victim.sha256);
}

Result<Surplus> Store::tidy(const Tidying& how) {
  if (!how.dry_run) MM_TRY(partials_.remove_strays());
  const std::scoped_lock lock(space_mutex_);
  const auto held = blobs_.lock();
  if (!how.dry_run) MM_TRY(blobs_.remove_stranded());

  StoreSettings limits = settings_;
  if (how.max_size) limits.max_size = how.max_size;
  const Result<std::uint64_t> missing = shortfall(limits, 0);
  if (!missing) return missing.error();
  Result<Surplus> surplus = find_surplus(*missing, how.is_routine);
  if (surplus && !how.dry_run) MM_TRY(remove(*surplus));
  return surplus;
}

Result<void> Store::tidy() {
  MM_TRY(tidy({.is_routine = true}));
  return {};
}

}  // namespace mm
