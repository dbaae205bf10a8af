#pragma once

#include <array>
#include <atomic>
#include <list>
#include <memory>
#include <mutex>

#include "common/text.h"
#include "server/store/store.h"

namespace mm {

// The hits on a version since they were last written down.
struct Tally {
  std::int64_t version_id = 0;
  std::atomic<std::uint64_t> hits = 0;
  std::atomic<Time> used_at;
};

// A stored file, ready to be sent without the catalog or another thread.
struct Ready {
  Entry entry;
  std::optional<Sha256> learned;
  std::string fields;
  std::string body;          // If it is small,
  std::optional<Blob> blob;  // or else.
  std::shared_ptr<Tally> tally;
};

struct Found {
  Knowledge known;
  std::shared_ptr<const Ready> ready;  // Null if there is no entry, or its file is gone.
};

// The recently used entries, in bounded memory and with a bounded number of open files.
class Shelf {
 public:
  explicit Shelf(Store& store) : store_(store) {}

  // Null unless it is on the shelf, and its file is as it was.
  std::shared_ptr<const Ready> find(std::string_view key, std::string_view audience);

  // These go to the store, and block.
  Result<Found> load(const EntryKey& key);
  Result<std::shared_ptr<const Ready>> load_blob(const Sha256& sha256);

  // Changes whenever the store's answer for that key may have.
  [[nodiscard]] std::uint64_t generation(std::string_view key);
  void forget(std::string_view key);
  // Nobody gets the old entry of one of these keys once anybody has got the new entry of another.
  Result<void> change_together(const std::vector<std::string>& keys,
                               const std::function<Result<void>()>& change);

  void note_hit(const Ready& ready, Time now);
  std::vector<Use> take_uses();

 private:
  struct Slot {
    EntryKey key;
    std::shared_ptr<const Ready> ready;
  };
  using Slots = std::list<Slot>;

  struct Shard {
    std::mutex mutex;
    Slots slots;  // The most recently used first.
    std::unordered_multimap<std::string_view, Slots::iterator> by_key;
    std::size_t weight = 0;
    std::uint64_t generation = 0;

    void erase(Slots::iterator slot);
  };

  Shard& shard_of(std::string_view key);
  Result<std::shared_ptr<const Ready>> prepare(const Entry& entry,
                                               const std::optional<Sha256>& learned);
  void keep(const EntryKey& key, const std::shared_ptr<const Ready>& ready, std::uint64_t as_of);

  Store& store_;
  std::array<Shard, 16> shards_;
  std::atomic<int> changes_under_way_ = 0;
  std::mutex used_mutex_;
  std::vector<std::shared_ptr<Tally>> used_;
};

}  // namespace mm
