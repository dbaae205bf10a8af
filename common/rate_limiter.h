#pragma once

#include <algorithm>

#include <mutex>
#include "common/clock.h"

namespace mm {

// Spreads bytes over time, so that together they keep to a rate. Thread-safe.
class RateLimiter {
 public:
  // In bytes a second; 0 for no limit.
  explicit RateLimiter(std::uint64_t rate) : rate_(rate) {}

  // Counts bytes that were just read, and returns when the caller may read more.
  Instant charge(std::uint64_t bytes, Instant now) {
    if (rate_ == 0) return now;
    const std::scoped_lock lock(mutex_);
    const std::chrono::duration<double> cost(static_cast<double>(bytes) /
                                             static_cast<double>(rate_));
    // A little credit makes up for timers that fire late.
    paid_until_ = std::max(paid_until_, now - 20ms) + std::chrono::ceil<Instant::duration>(cost);
    return paid_until_;
  }

 private:
  std::uint64_t rate_;
  std::mutex mutex_;
  Instant paid_until_;
};

}  // namespace mm
