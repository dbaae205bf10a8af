#pragma once

#include <list>
#include <mutex>
#include <unordered_map>

#include "server/mirror/card.h"

namespace mm {

// A part of the shelf, with a lock of its own. The entries that were used last are Ready, and of
// many more it keeps a Card.
class Drawer {
 public:
  static constexpr std::size_t per_shelf = 16;

  // At most one of the two.
  struct Kept {
    std::shared_ptr<const Ready> ready;
    std::optional<Card> card;
    std::uint64_t generation = 0;
  };
  Kept find(std::string_view key, std::string_view audience);

  // These do nothing if anything has been forgotten since generation `as_of`.
  void keep(const EntryKey& key, const std::shared_ptr<const Ready>& ready, std::uint64_t as_of);
  void put_back(std::string_view key, std::string_view audience,
                const std::shared_ptr<const Ready>& ready, std::uint64_t as_of);

  void forget(std::string_view key);
  [[nodiscard]] std::uint64_t generation();

 private:
  struct Slot {
    EntryKey key;
    Card card;
    std::shared_ptr<const Ready> ready;
  };
  using Slots = std::list<Slot>;
  using Index = std::unordered_multimap<std::string_view, Slots::iterator>;

  Index::iterator look_up(std::string_view key, std::string_view audience);
  void make_ready(Slots::iterator slot, const std::shared_ptr<const Ready>& ready);
  void put_away(Slots::iterator slot);
  void erase(Index::iterator item);

  std::mutex mutex_;
  // A slot is in one of these. The most recently used come first.
  Slots ready_;
  Slots put_away_;
  Index index_;
  std::size_t ready_weight_ = 0;
  std::size_t card_weight_ = 0;
  std::uint64_t generation_ = 0;
};

}  // namespace mm
