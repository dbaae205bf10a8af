// The part of Store that keeps it within its limits.

#include <fmt/format.h>

#include "server/store/store.h"

namespace mm {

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

Result<std::uint64_t> Store::shortfall(std::uint64_t wanted) {
  const Result<eviction::Usage> usage = catalog_->read(eviction::usage);
  if (!usage) return usage.error();
  const Result<DiskSpace> space = disk_.space(folder_.path());
  if (!space) return space.error();
  return eviction::shortfall(settings_, *usage, *space, wanted);
}

Result<std::vector<eviction::Victim>> Store::choose_victims(std::uint64_t bytes) {
  if (bytes == 0) return std::vector<eviction::Victim>();
  MM_TRY(flush_uses());
  return catalog_->write(Durability::relaxed, [&](Database& database) {
    std::vector<eviction::Victim> victims = eviction::choose(database, bytes, hooks_.is_mapped);
    if (eviction::size_of(victims) >= bytes || !marks_outdated_.exchange(false)) return victims;
    // What has left the map goes last, in case that was a mistake.
    eviction::unmark(database);
    return eviction::choose(database, bytes, hooks_.is_mapped);
  });
}

// Removes nothing unless that makes enough room.
Result<bool> Store::free_space_for(std::uint64_t wanted) {
  const Result<std::uint64_t> missing = shortfall(wanted);
  if (!missing) return missing.error();
  if (*missing == 0) return true;
  if (wanted > settings_.max_size.value_or(open_end)) return false;

  const auto held = blobs_.lock();
  const Result<std::vector<eviction::Victim>> victims = choose_victims(*missing);
  if (!victims) return victims.error();
  Result<std::vector<AbandonedPartial>> abandoned = partials_.abandoned();
  if (!abandoned) return abandoned.error();
  std::uint64_t freed = eviction::size_of(*victims);
  std::size_t partials = 0;
  while (freed < *missing && partials < abandoned->size()) {
    freed += (*abandoned)[partials++].reserved;
  }
  if (freed < *missing) return false;

  abandoned->resize(partials);
  for (const AbandonedPartial& partial : *abandoned) {
    MM_TRY(partials_.remove_abandoned(partial.name));
  }
  for (const eviction::Victim& victim : *victims) MM_TRY(evict(victim));
  return true;
}

// Whoever is reading the file keeps it open, and is not disturbed.
Result<void> Store::evict(const eviction::Victim& victim) {
  const auto held = blobs_.lock();
  MM_TRY(blobs_.remove(victim.sha256));
  Result<void> forgotten = catalog_->write(Durability::relaxed, eviction::forget, victim.sha256);
  hooks_.on_changed(blob_key(victim.sha256));
  for (const std::string& key : victim.keys) hooks_.on_changed(key);
  return forgotten;
}

Result<std::vector<eviction::Victim>> Store::surplus() {
  const Result<std::uint64_t> missing = shortfall(0);
  if (!missing) return missing.error();
  return choose_victims(*missing);
}

Result<void> Store::tidy() {
  const Result<std::vector<AbandonedPartial>> abandoned = partials_.abandoned();
  if (!abandoned) return abandoned.error();
  for (const AbandonedPartial& partial : *abandoned) {
    if (!partial.resumable || partial.updated_at + settings_.abandon_after <= wall_time()) {
      MM_TRY(partials_.remove_abandoned(partial.name));
    }
  }
  MM_TRY(partials_.remove_strays());

  const std::scoped_lock lock(space_mutex_);
  const auto held = blobs_.lock();
  const Result<std::vector<eviction::Victim>> victims = surplus();
  if (!victims) return victims.error();
  for (const eviction::Victim& victim : *victims) MM_TRY(evict(victim));
  return {};
}

}  // namespace mm
