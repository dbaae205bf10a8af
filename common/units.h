#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "common/clock.h"
#include "common/result.h"

namespace mm {

constexpr std::uint64_t kib = 1024;
constexpr std::uint64_t mib = 1024 * kib;
constexpr std::uint64_t gib = 1024 * mib;

// "500G", "1.5 GiB", "64mb" or a count of bytes. Every unit is a power of 1024.
Result<std::uint64_t> parse_size(std::string_view text);
// "512 B", "1.5 GiB"
std::string format_size(std::uint64_t bytes);

// "250ms", "15s", "10m", "2h", "7d", "1h30m" or a count of seconds.
Result<Duration> parse_duration(std::string_view text);
// In the largest unit that is exact: "90s", "10m".
std::string format_duration(Duration duration);

}  // namespace mm
