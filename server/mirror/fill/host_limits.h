#pragma once

#include <map>
#include <memory>
#include <string>

#include <mutex>
#include "common/clock.h"
#include "common/rate_limiter.h"

namespace mm {

// What the fills from one upstream host share. The counts are hints, so they need no lock.
struct Host {
  std::atomic<unsigned> limit =
      0;  // On connections. A fill's first is always allowed, so no fill queues.
  std::atomic<unsigned> connections = 0;
  std::atomic<unsigned> fills = 0;  // Counts only fills of large files.
  std::atomic<Instant> slowed_at;

  // The most connections that one fill should hold.
  [[nodiscard]] unsigned fair_share() const;
  [[nodiscard]] bool has_room() const { return connections < limit; }
  // Lowers the limit after a 429.
  void slow_down(Instant now);
};

class HostLimits {
 public:
  explicit HostLimits(unsigned limit) : limit_(limit) {}

  std::shared_ptr<Host> named(const std::string& name, Instant now);

 private:
  const unsigned limit_;
  std::mutex mutex_;
  std::map<std::string, std::shared_ptr<Host>> hosts_;
};

}  // namespace mm
