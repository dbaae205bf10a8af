#pragma once

#include <vector>

#include "common/sqlite.h"

// How much was served and stored, minute by minute.
namespace mm::history {

constexpr Duration retention = 90 * 24h;

struct Period {
  Time time;               // Its beginning.
  std::uint64_t hits = 0;  // Requests that cost no download of their own.
  std::uint64_t misses = 0;
  std::uint64_t failures = 0;
  std::uint64_t saved_bytes = 0;
  std::uint64_t missed_bytes = 0;
  std::optional<std::uint64_t> stored_bytes;  // At its end; unknown before the first record.
};

// True if the period has any request, or a change in the stored size.
bool is_news(Database& database, const Period& period);
// Adds the period's counts to the minute that contains its time.
void note(Database& database, const Period& period);
// `count` periods in a row, the last of which has `end` in it. `step` is in whole minutes.
std::vector<Period> periods(Database& database, Time end, Duration step, std::int64_t count);

}  // namespace mm::history
