#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace mm {

using namespace std::chrono_literals;

using Duration = std::chrono::milliseconds;
// A date, for what is stored or shown.
using Time = std::chrono::sys_time<Duration>;
// A reading of the clock that never jumps, for deadlines and rates.
using Instant = std::chrono::steady_clock::time_point;

inline Time wall_time() { return std::chrono::floor<Duration>(std::chrono::system_clock::now()); }
inline Instant now() { return std::chrono::steady_clock::now(); }

// "Sun, 06 Nov 1994 08:49:37 GMT". Parsing takes all three forms of RFC 9110 5.6.7.
std::string http_date(Time time);
std::optional<Time> parse_http_date(std::string_view text);

// "1994-11-06T08:49:37Z"
std::string iso_date(Time time);

}  // namespace mm
