#pragma once

#include <array>
#include <mutex>

#include "common/text.h"
#include "server/mirror/visit.h"
#include "server/store/store.h"
#include "server/store/traffic.h"

namespace mm {

// Counts requests by outcome, and by job and URL. It writes the latter down in batches.
class TrafficLog {
 public:
  struct Count {
    std::uint64_t requests = 0;
    std::uint64_t bytes = 0;
  };
  // By Outcome.
  using Totals = std::array<Count, static_cast<std::size_t>(Outcome::failed) + 1>;

  // Its name holds the rest of a traffic::Item.
  struct Seen {
    std::uint64_t requests = 0;
    Time first;
    Time last;
  };

  explicit TrafficLog(Store& store) : store_(store) {}

  void note(const Visit& visit);
  [[nodiscard]] Time began() const { return began_; }
  [[nodiscard]] Totals totals();
  // Blocks.
  Result<void> flush();

 private:
  // Each thread keeps to one, so that a hit waits for no other.
  struct alignas(64) Shard {
    std::mutex mutex;
    Totals totals{};
    TextMap<Seen> pending;
    std::string name;  // Kept for its capacity.

    void note(const std::string& job, const std::string& key, traffic::Kind kind,
              const std::optional<Sha256>& sha256);
  };

  Result<void> flush_history();

  Store& store_;
  const Time began_ = wall_time();
  std::mutex flushing_;
  Totals flushed_{};
  std::array<Shard, 16> shards_;
};

}  // namespace mm
