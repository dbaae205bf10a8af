#pragma once

#include <map>
#include <memory>
#include <string>

#include "common/clock.h"

namespace mm {

// What the fills from one upstream host share. It is used on the fill thread alone.
struct Host {
  unsigned limit = 0;  // On connections. A fill's first is always allowed, so no fill queues.
  unsigned connections = 0;
  unsigned fills = 0;  // Counts only fills of large files.
  Instant slowed_at;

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
  unsigned limit_;
  std::map<std::string, std::shared_ptr<Host>> hosts_;
};

// Spreads bytes over time, so that together they keep to a rate.
class RateLimiter {
 public:
  // In bytes a second; 0 for no limit.
  explicit RateLimiter(std::uint64_t rate) : rate_(rate) {}

  // Counts bytes that were just read, and returns when the caller may read more.
  Instant charge(std::uint64_t bytes, Instant now);

 private:
  std::uint64_t rate_;
  Instant paid_until_;
};

}  // namespace mm
