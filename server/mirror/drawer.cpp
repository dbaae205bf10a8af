#include "server/mirror/drawer.h"

#include <sys/resource.h>

namespace mm {
namespace {

constexpr std::size_t ready_capacity = 16 * mib / Drawer::per_shelf;
constexpr std::size_t card_capacity = 80 * mib / Drawer::per_shelf;

// At most 256 in all, which leaves most descriptors to the clients.
std::size_t open_files_allowed() {
  rlimit files{};
  ::getrlimit(RLIMIT_NOFILE, &files);
  return std::clamp<rlim_t>(files.rlim_cur / 4 / Drawer::per_shelf, 1, 256 / Drawer::per_shelf);
}

std::size_t weight_of(const Ready& ready) {
  static const std::size_t open_file = ready_capacity / open_files_allowed();
  return ready.file ? open_file : ready.body.size() + 2 * kib;
}

std::size_t weight_of(const EntryKey& key, const Card& card) {
  constexpr std::size_t nodes_and_tally = 256;
  return key.key.size() + key.audience.size() + sizeof card + card.heap_size() + nodes_and_tally;
}

}  // namespace

Drawer::Kept Drawer::find(std::string_view key, std::string_view audience) {
  const std::scoped_lock lock(mutex_);
  const auto item = look_up(key, audience);
  if (item == index_.end()) return {};
  const Slots::iterator slot = item->second;
  if (!slot->ready) return {.card = slot->card, .generation = generation_};
  ready_.splice(ready_.begin(), ready_, slot);
  return {.ready = slot->ready};
}

void Drawer::keep(const EntryKey& key, const std::shared_ptr<const Ready>& ready,
                  std::uint64_t as_of) {
  Card card(*ready);
  const std::scoped_lock lock(mutex_);
  if (generation_ != as_of) return;
  if (const auto old = look_up(key.key, key.audience); old != index_.end()) erase(old);
  const auto slot = put_away_.insert(put_away_.begin(), {key, std::move(card)});
  index_.emplace(slot->key.key, slot);
  card_weight_ += weight_of(slot->key, slot->card);
  make_ready(slot, ready);
  // The checksums of a huge file may outweigh all else, and it must still be kept.
  while (card_weight_ > card_capacity && index_.size() > 1) {
    const EntryKey& oldest = (put_away_.empty() ? ready_ : put_away_).back().key;
    erase(look_up(oldest.key, oldest.audience));
  }
}

void Drawer::put_back(std::string_view key, std::string_view audience,
                      const std::shared_ptr<const Ready>& ready, std::uint64_t as_of) {
  const std::scoped_lock lock(mutex_);
  const auto item = look_up(key, audience);
  if (generation_ != as_of || item == index_.end() || item->second->ready) return;
  make_ready(item->second, ready);
}

void Drawer::forget(std::string_view key) {
  const std::scoped_lock lock(mutex_);
  ++generation_;
  for (auto item = index_.find(key); item != index_.end(); item = index_.find(key)) erase(item);
}

std::uint64_t Drawer::generation() {
  const std::scoped_lock lock(mutex_);
  return generation_;
}

Drawer::Index::iterator Drawer::look_up(std::string_view key, std::string_view audience) {
  // Equal keys are neighbours. equal_range() would also read the node after the last of them.
  for (auto item = index_.find(key); item != index_.end() && item->first == key; ++item) {
    if (item->second->key.audience == audience) return item;
  }
  return index_.end();
}

void Drawer::make_ready(Slots::iterator slot, const std::shared_ptr<const Ready>& ready) {
  slot->ready = ready;
  ready_weight_ += weight_of(*ready);
  ready_.splice(ready_.begin(), put_away_, slot);
  while (ready_weight_ > ready_capacity) put_away(std::prev(ready_.end()));
}

void Drawer::put_away(Slots::iterator slot) {
  ready_weight_ -= weight_of(*slot->ready);
  slot->ready.reset();
  put_away_.splice(put_away_.begin(), ready_, slot);
}

void Drawer::erase(Index::iterator item) {
  const Slots::iterator slot = item->second;
  if (slot->ready) put_away(slot);
  card_weight_ -= weight_of(slot->key, slot->card);
  index_.erase(item);
  put_away_.erase(slot);
}

}  // namespace mm
