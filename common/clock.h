#pragma once

#include <atomic>
#include <chrono>
#include <optional>
#include <string>
#include <string_view>

namespace mm {

using namespace std::chrono_literals;

using Duration = std::chrono::milliseconds;
// A date, for what is stored or shown.
using Time = std::chrono::sys_time<Duration>;

// The clock that never jumps back, for deadlines and rates.
struct Clock : std::chrono::steady_clock {
  using time_point = std::chrono::time_point<Clock, duration>;  // NOLINT(*-identifier-naming)

  // Set only by tests, before any thread starts. Both clocks are ahead by this much.
  static inline const std::atomic<Duration>* skipped = nullptr;

  static Duration offset() { return skipped != nullptr ? skipped->load() : Duration(); }
  static time_point now() { return time_point(steady_clock::now().time_since_epoch() + offset()); }
};
using Instant = Clock::time_point;

inline Instant now() { return Clock::now(); }
inline Time wall_time() {
  return std::chrono::floor<Duration>(std::chrono::system_clock::now()) + Clock::offset();
}

// "Sun, 06 Nov 1994 08:49:37 GMT". Parsing takes all three forms of RFC 9110 5.6.7.
std::string http_date(Time time);
std::optional<Time> parse_http_date(std::string_view text);

// "1994-11-06T08:49:37Z"
std::string iso_date(Time time);

}  // namespace mm
