#pragma once

#include <list>
#include <mutex>
#include <unordered_map>

#include "server/mirror/cache/memory_cache.h"

namespace mm {

// A part of the memory cache, with its own lock. It keeps an OpenEntry for the most recently used
// entries, and only the EntryRecord for many more.
class MemoryCacheShard {
 public:
  static constexpr std::size_t shard_count = 16;

  // At most one of `open_entry` and `record` is set.
  struct Kept {
    std::shared_ptr<const OpenEntry> open_entry;
    std::shared_ptr<const EntryRecord> record;
    std::uint64_t generation = 0;
  };
  Kept find(std::string_view key, std::string_view auth_scope);

  // keep() and promote() do nothing if forget() has been called since generation `as_of`.
  void keep(const EntryKey& key, const std::shared_ptr<const OpenEntry>& open_entry,
            std::uint64_t as_of);
  void promote(std::string_view key, std::string_view auth_scope,
               const std::shared_ptr<const OpenEntry>& open_entry, std::uint64_t as_of);

  void forget(std::string_view key);
  [[nodiscard]] std::uint64_t generation();

 private:
  struct Slot {
    EntryKey key;
    std::shared_ptr<const EntryRecord> record;
    std::shared_ptr<const OpenEntry> open_entry;
  };
  using Slots = std::list<Slot>;
  using Index = std::unordered_multimap<std::string_view, Slots::iterator>;

  Index::iterator look_up(std::string_view key, std::string_view auth_scope);
  void make_open(Slots::iterator slot, const std::shared_ptr<const OpenEntry>& open_entry);
  void demote(Slots::iterator slot);
  void erase(Index::iterator item);

  std::mutex mutex_;
  // A slot is in `open_` if it has an OpenEntry, else in `closed_`. Most recently used first.
  Slots open_;
  Slots closed_;
  Index index_;
  std::size_t open_weight_ = 0;
  std::size_t record_weight_ = 0;
  std::uint64_t generation_ = 0;
};

}  // namespace mm
