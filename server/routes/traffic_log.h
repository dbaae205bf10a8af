#pragma once

#include <array>
#include <mutex>

#include "common/text.h"
#include "config/settings.h"
#include "server/mirror/serve/request_context.h"
#include "server/routes/outcome_totals.h"
#include "server/store/store.h"
#include "server/store/traffic.h"

namespace mm {

// Counts requests by outcome, and by job and URL. The latter go to the catalog in batches.
class TrafficLog {
 public:
  using Count = RequestCount;
  using Totals = OutcomeTotals;

  // The other fields of a traffic::Item are encoded in the key of Shard::pending.
  struct Seen {
    std::uint64_t requests = 0;
    Time first;
    Time last;
  };

  TrafficLog(Store& store, Role role) : store_(store), keeps_all_(role == Role::job) {}

  void note(const RequestContext& context, const Error* error);
  // For a use that a child mirror has reported.
  void note_use(const traffic::Item& use);
  [[nodiscard]] Time began() const { return began_; }
  [[nodiscard]] Totals totals();
  // Blocks.
  Result<void> flush();
  // Under `run`, all that this process has flushed. The catalog has other jobs' rows too, and drops
  // some.
  [[nodiscard]] std::vector<traffic::Item> own_items();

 private:
  // Each thread uses one shard, so that hits do not contend for a lock.
  struct alignas(64) Shard {
    std::mutex mutex;
    Totals totals{};
    TextMap<Seen> pending;
    std::string name;  // Kept for its capacity.
  };

  void note_in(Shard& shard, const std::string& job, const std::string& key, traffic::Kind kind,
               const std::optional<Sha256>& sha256) const;
  Result<void> flush_history();

  Store& store_;
  const bool keeps_all_;
  const Time began_ = wall_time();
  std::mutex flushing_;
  Totals flushed_{};
  TextMap<Seen> own_;
  std::array<Shard, 16> shards_;
};

}  // namespace mm
