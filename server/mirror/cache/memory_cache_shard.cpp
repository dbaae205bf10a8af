#include "server/mirror/cache/memory_cache_shard.h"

#include <sys/resource.h>

namespace mm {
namespace {

constexpr std::size_t open_capacity = 16 * mib / MemoryCacheShard::shard_count;
constexpr std::size_t record_capacity = 224 * mib / MemoryCacheShard::shard_count;

// At most 256 over all shards, which leaves most descriptors to the clients.
std::size_t open_files_allowed() {
  rlimit files{};
  ::getrlimit(RLIMIT_NOFILE, &files);
  return std::clamp<rlim_t>(files.rlim_cur / 4 / MemoryCacheShard::shard_count, 1,
                            256 / MemoryCacheShard::shard_count);
}

std::size_t weight_of(const OpenEntry& open_entry) {
  static const std::size_t open_file = open_capacity / open_files_allowed();
  return open_entry.file ? open_file : open_entry.body.size() + 2 * kib;
}

// The record holds most of the text of its fields a second time.
std::size_t weight_of(const EntryRecord& record) {
  return kib + 2 * (record.entry.version.key.size() + record.fields.size()) +
         (record.blocks ? record.blocks->memory() : 0);
}

}  // namespace

MemoryCacheShard::Kept MemoryCacheShard::find(std::string_view key, std::string_view auth_scope) {
  const std::scoped_lock lock(mutex_);
  const auto item = look_up(key, auth_scope);
  if (item == index_.end()) return {};
  const Slots::iterator slot = item->second;
  Slots& slots = slot->open_entry ? open_ : closed_;
  slots.splice(slots.begin(), slots, slot);
  if (!slot->open_entry) return {.record = slot->record, .generation = generation_};
  return {.open_entry = slot->open_entry};
}

void MemoryCacheShard::keep(const EntryKey& key, const std::shared_ptr<const OpenEntry>& open_entry,
                            std::uint64_t as_of) {
  const std::scoped_lock lock(mutex_);
  if (generation_ != as_of) return;
  if (const auto old = look_up(key.key, key.auth_scope); old != index_.end()) erase(old);
  const auto slot = closed_.insert(closed_.begin(), {key, open_entry->record});
  index_.emplace(slot->key.key, slot);
  record_weight_ += weight_of(*slot->record);
  make_open(slot, open_entry);
  // The checksums of a huge file may outweigh all else, and it must still be kept.
  while (record_weight_ > record_capacity && index_.size() > 1) {
    const EntryKey& oldest = (closed_.empty() ? open_ : closed_).back().key;
    erase(look_up(oldest.key, oldest.auth_scope));
  }
}

void MemoryCacheShard::promote(std::string_view key, std::string_view auth_scope,
                               const std::shared_ptr<const OpenEntry>& open_entry,
                               std::uint64_t as_of) {
  const std::scoped_lock lock(mutex_);
  const auto item = look_up(key, auth_scope);
  if (generation_ != as_of || item == index_.end() || item->second->open_entry) return;
  make_open(item->second, open_entry);
}

void MemoryCacheShard::forget(std::string_view key) {
  const std::scoped_lock lock(mutex_);
  ++generation_;
  for (auto item = index_.find(key); item != index_.end(); item = index_.find(key)) erase(item);
}

std::uint64_t MemoryCacheShard::generation() {
  const std::scoped_lock lock(mutex_);
  return generation_;
}

MemoryCacheShard::Index::iterator MemoryCacheShard::look_up(std::string_view key,
                                                            std::string_view auth_scope) {
  // Equal keys are neighbours. equal_range() would also read the node after the last of them.
  for (auto item = index_.find(key); item != index_.end() && item->first == key; ++item) {
    if (item->second->key.auth_scope == auth_scope) return item;
  }
  return index_.end();
}

void MemoryCacheShard::make_open(Slots::iterator slot,
                                 const std::shared_ptr<const OpenEntry>& open_entry) {
  slot->open_entry = open_entry;
  open_weight_ += weight_of(*open_entry);
  open_.splice(open_.begin(), closed_, slot);
  while (open_weight_ > open_capacity) demote(std::prev(open_.end()));
}

void MemoryCacheShard::demote(Slots::iterator slot) {
  open_weight_ -= weight_of(*slot->open_entry);
  slot->open_entry.reset();
  closed_.splice(closed_.begin(), open_, slot);
}

void MemoryCacheShard::erase(Index::iterator item) {
  const Slots::iterator slot = item->second;
  if (slot->open_entry) demote(slot);
  record_weight_ -= weight_of(*slot->record);
  index_.erase(item);
  closed_.erase(slot);
}

}  // namespace mm
