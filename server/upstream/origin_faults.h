#pragma once

#include <map>
#include <mutex>
#include <string>

#include "common/clock.h"
#include "common/url.h"

namespace mm {

// What origins have recently got wrong, so that they are spoken to more carefully. Thread-safe.
class OriginFaults {
 public:
  enum class Kind : std::uint8_t {
    overrun,  // It may send more bytes than a response announces.
    http2,
  };

  void note(const Url& url, Kind kind);
  [[nodiscard]] bool has(const Url& url, Kind kind) const;

 private:
  mutable std::mutex mutex_;
  std::map<std::pair<std::string, Kind>, Instant> forgotten_at_;
};

}  // namespace mm
