#include "common/units.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <optional>

#include "common/text.h"

namespace mm {
namespace {

constexpr std::string_view number_chars = "0123456789.";
constexpr std::string_view size_prefixes = "KMGTP";

struct TimeUnit {
  std::string_view names;  // The first is the one that we print.
  Duration length;
};

constexpr std::array<TimeUnit, 5> time_units{{
    {.names = "d day days", .length = 24h},
    {.names = "h hr hour hours", .length = 1h},
    {.names = "m min mins minute minutes", .length = 1min},
    {.names = "s sec secs second seconds", .length = 1s},
    {.names = "ms", .length = 1ms},
}};

// Leaves room to add a duration to a clock that counts nanoseconds.
constexpr Duration longest_duration = 100 * 365 * 24h;

std::string_view take(std::string_view& text, std::size_t count) {
  const std::string_view taken = text.substr(0, count);
  text.remove_prefix(taken.size());
  return trim(taken);
}

// A decimal number of units. Whole numbers never pass through floating point.
std::optional<std::uint64_t> times(std::string_view number, std::uint64_t unit) {
  const std::string_view digits = cut(number, '.').first;
  const std::string_view decimals = number.substr(digits.size());
  const std::optional<std::uint64_t> whole = parse_number(digits);
  if (!whole || *whole > INT64_MAX / unit) return std::nullopt;
  if (decimals.empty()) return *whole * unit;
  double fraction = 0;
  const auto [end, error] = std::from_chars(decimals.begin(), decimals.end(), fraction);
  if (error != std::errc{} || end != decimals.end() || unit == 1) return std::nullopt;
  return (*whole * unit) + std::llround(fraction * static_cast<double>(unit));
}

std::optional<std::uint64_t> size_unit(std::string_view name) {
  if (name.empty() || name == "b") return 1;
  const std::size_t index = lower(size_prefixes).find(name.front());
  name.remove_prefix(1);
  if (index == std::string::npos) return std::nullopt;
  if (!name.empty() && name != "b" && name != "i" && name != "ib") return std::nullopt;
  return kib << (10 * index);
}

std::optional<std::uint64_t> milliseconds_in(std::string_view name) {
  for (const TimeUnit& unit : time_units) {
    if (std::ranges::count(split(unit.names, ' '), name) > 0) return unit.length.count();
  }
  return std::nullopt;
}

std::optional<Duration> sum_of_terms(std::string_view terms) {
  Duration sum{};
  while (!terms.empty()) {
    const std::string_view number = take(terms, terms.find_first_not_of(number_chars));
    const auto unit = milliseconds_in(take(terms, terms.find_first_of(number_chars)));
    const auto term = unit ? times(number, *unit) : std::nullopt;
    if (!term || *term > static_cast<std::uint64_t>((longest_duration - sum).count())) {
      return std::nullopt;
    }
    sum += Duration(*term);
  }
  return sum;
}

}  // namespace

Result<std::uint64_t> parse_size(std::string_view text) {
  std::string_view rest = trim(text);
  const std::string_view number = take(rest, rest.find_first_not_of(number_chars));
  const std::optional<std::uint64_t> unit = size_unit(lower(trim(rest)));
  const std::optional<std::uint64_t> size = unit ? times(number, *unit) : std::nullopt;
  if (size && *size <= INT64_MAX) return *size;
  return Error{.code = Errc::invalid,
               .cause = fmt::format("\"{}\" is not a size", printable(text)),
               .remedy = "write a count of bytes, or a number and a unit such as 64M or 1.5G"};
}

std::string format_size(std::uint64_t bytes) {
  if (bytes < kib) return fmt::format("{} B", bytes);
  double value = static_cast<double>(bytes) / kib;
  std::size_t prefix = 0;
  for (; value >= 1023.95 && prefix + 1 < size_prefixes.size(); ++prefix) value /= kib;
  return fmt::format("{:g} {}iB", std::round(value * 10) / 10, size_prefixes[prefix]);
}

Result<Duration> parse_duration(std::string_view text) {
  std::string terms = lower(trim(text));
  if (terms.find_first_not_of(number_chars) == std::string::npos) terms += 's';
  if (const std::optional<Duration> sum = sum_of_terms(terms)) return *sum;
  return Error{.code = Errc::invalid,
               .cause = fmt::format("\"{}\" is not a duration", printable(text)),
               .remedy = "write one such as 250ms, 15s, 10m, 1h30m or 7d, up to 100 years"};
}

std::string format_duration(Duration duration) {
  if (duration == 0s) return "0s";
  const TimeUnit& unit = *std::ranges::find_if(
      time_units, [&](const TimeUnit& candidate) { return duration % candidate.length == 0s; });
  return fmt::format("{}{}", duration / unit.length, cut(unit.names, ' ').first);
}

}  // namespace mm
