#pragma once

#include <optional>
#include <span>
#include <vector>

#include "common/byte_range.h"
#include "common/clock.h"
#include "common/units.h"

namespace mm {

constexpr std::uint64_t largest_small_range = mib;
constexpr std::uint64_t smallest_parallel_file = 8 * mib;

// Missing bytes, and whether a connection is working from their start.
struct Gap {
  ByteRange range;
  bool attended = false;

  bool operator==(const Gap&) const = default;
};

// Cuts the holes of a file by what each of its connections has still to fetch.
std::vector<Gap> gaps_of(std::span<const ByteRange> holes, std::span<const ByteRange> ahead);

// In the range_for functions, `rate` is one connection's, in bytes a second.

// What to fetch for a reader that waits for `wanted`, unless a connection will soon be there. A
// request that ends with the reader's range leaves its connection free for the next one.
std::optional<ByteRange> range_for_reader(std::span<const Gap> gaps, ByteRange wanted, double rate,
                                          Duration latency);

// What one more connection should fetch: an unattended gap, or else half of the largest gap, if
// that repays the request and the bytes in flight when the other connection stops.
std::optional<ByteRange> range_for_helper(std::span<const Gap> gaps, double rate);

// The range that a new connection should take over from one far slower than the best so far.
std::optional<ByteRange> range_for_relief(ByteRange left, double rate, double best_rate);

// Decides how many connections a fill uses. Adds more only while they raise the total rate.
class ConcurrencyController {
 public:
  struct Sample {
    Instant time;
    std::uint64_t received = 0;
    std::uint64_t remaining = 0;
    unsigned connections = 0;
    bool all_flowing = false;
    Duration latency{};  // From a request to its response.
  };

  // `cap` is --upstream-rate, or 0.
  explicit ConcurrencyController(std::uint64_t cap) : cap_(cap) {}

  void observe(const Sample& sample, unsigned limit);
  // Upstream has refused a connection.
  void retreat(unsigned connections, Instant now);

  [[nodiscard]] unsigned target() const { return target_; }
  [[nodiscard]] double rate() const { return rate_; }
  [[nodiscard]] double best_rate() const { return best_rate_; }
  // Lowers the best rate, in case the whole network has become slower.
  void expect_less() { best_rate_ /= 4; }

 private:
  void decide(double total_rate, const Sample& sample, unsigned limit);

  struct Step {
    unsigned connections = 0;
    double total_rate = 0;
  };

  std::uint64_t cap_;
  std::optional<Sample> window_start_;
  std::optional<Step> before_;  // Set while a larger target is on trial.
  Instant next_trial_;
  bool has_begun_ = false;
  unsigned target_ = 1;
  double rate_ = 0;
  double best_rate_ = 0;
};

}  // namespace mm
