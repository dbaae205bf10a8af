#pragma once

#include <atomic>
#include <cstdint>
#include <list>
#include <memory>
#include <mutex>

#include "common/task.h"

namespace mm {

// Wakes coroutines on any thread. To miss nothing, take the epoch, then look at the state, then
// wait with that epoch.
class AsyncEvent {
 public:
  using Epoch = std::uint64_t;

  [[nodiscard]] Epoch epoch() const { return epoch_.load(); }
  void notify();

  // Returns after a notify() that came later than `seen`, or at the deadline.
  Task<> wait(Epoch seen, Instant deadline = Instant::max());

 private:
  struct Waiter;
  class Place;

  std::atomic<Epoch> epoch_ = 0;
  std::mutex mutex_;
  std::list<std::shared_ptr<Waiter>> waiters_;
};

}  // namespace mm
