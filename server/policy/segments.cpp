#include "server/policy/segments.h"

namespace mm {
namespace {

// Readers of headers and indexes come back for what follows.
constexpr std::uint64_t smallest_request = 64 * kib;
constexpr std::uint64_t smallest_segment = 2 * mib;

constexpr Duration distant_latency = 20ms;
constexpr unsigned first_step = 4;
constexpr double worthwhile_gain = 1.25;
constexpr Duration shortest_window = 40ms;
constexpr Duration window_under_cap =
    300ms;  // The cap is divided by the rate, so the rate must be accurate.
constexpr Duration rest_between_trials = 20s;

std::uint64_t bytes_in(Duration time, double rate) {
  return static_cast<std::uint64_t>(std::chrono::duration<double>(time).count() * rate);
}

}  // namespace

std::vector<Gap> gaps_of(std::span<const ByteRange> holes, std::span<const ByteRange> ahead) {
  std::vector<ByteRange> sorted(ahead.begin(), ahead.end());
  std::ranges::sort(sorted, {}, [](ByteRange range) { return std::pair(range.begin, range.end); });
  std::vector<Gap> gaps;
  for (ByteRange rest : holes) {
    std::uint64_t attended_to = 0;
    const auto cut_at = [&](std::uint64_t end) {
      const std::uint64_t middle = std::clamp(attended_to, rest.begin, end);
      if (middle > rest.begin) gaps.push_back({{rest.begin, middle}, true});
      if (end > middle) gaps.push_back({{middle, end}, false});
      rest.begin = end;
    };
    for (const ByteRange range : sorted) {
      if (range.empty() || !rest.contains(range.begin)) continue;
      cut_at(range.begin);
      attended_to = range.end;
    }
    cut_at(rest.end);
  }
  return gaps;
}

std::optional<ByteRange> range_for_reader(std::span<const Gap> gaps, ByteRange wanted, double rate,
                                          Duration latency) {
  const bool is_small = wanted.size() <= largest_small_range;
  const std::uint64_t near = std::max(256 * kib, bytes_in(is_small ? latency : 250ms, rate));
  for (const Gap& gap : gaps) {
    if (!gap.range.contains(wanted.begin)) continue;
    const std::uint64_t distance = wanted.begin - gap.range.begin;
    if (gap.attended && distance <= near) return std::nullopt;
    const std::uint64_t end = std::max(wanted.end, wanted.begin + smallest_request);
    return gap.range.within({distance <= smallest_request ? 0 : wanted.begin, end});
  }
  return std::nullopt;
}

std::optional<ByteRange> range_for_helper(std::span<const Gap> gaps, double rate) {
  ByteRange largest;
  for (const Gap& gap : gaps) {
    if (!gap.attended) return gap.range;
    if (gap.range.size() > largest.size()) largest = gap.range;
  }
  const std::uint64_t half = largest.size() / 2;
  if (half < std::max(smallest_segment, bytes_in(400ms, rate))) return std::nullopt;
  return ByteRange{largest.end - half, largest.end};
}

std::optional<ByteRange> range_for_relief(ByteRange left, double rate, double best_rate) {
  if (16 * rate >= best_rate || left.size() <= std::max(64 * kib, bytes_in(3s, rate)))
    return std::nullopt;
  // The slow connection runs on up to this range, so nothing is lost if the new one fails.
  return ByteRange{left.begin + std::max(8 * kib, bytes_in(500ms, rate)), left.end};
}

void ConcurrencyController::observe(const Sample& sample, unsigned limit) {
  // One connection seldom fills a long path, and measuring that would take many round trips.
  const bool is_far =
      sample.latency >= distant_latency && sample.remaining >= 8 * smallest_parallel_file;
  if (!std::exchange(has_begun_, true) && is_far && cap_ == 0) target_ = first_step;
  target_ = std::min(target_, limit);
  if (!sample.all_flowing || sample.connections == 0) {
    window_start_.reset();
  } else if (!window_start_ || window_start_->connections != sample.connections) {
    window_start_ = sample;
  } else if (const std::chrono::duration<double> elapsed = sample.time - window_start_->time;
             elapsed >=
             std::max(cap_ == 0 ? shortest_window : window_under_cap, 2 * sample.latency)) {
    decide(static_cast<double>(sample.received - window_start_->received) / elapsed.count(), sample,
           limit);
    window_start_ = sample;
  }
}

void ConcurrencyController::decide(double total_rate, const Sample& sample, unsigned limit) {
  rate_ = total_rate / sample.connections;
  best_rate_ = std::max(best_rate_, rate_);
  // Connections that are held back fill their buffers with bytes that will be thrown away.
  if (cap_ != 0 && rate_ > 0)
    limit = static_cast<unsigned>(std::clamp<double>(static_cast<double>(cap_) / rate_, 1, limit));
  if (before_ && total_rate <= worthwhile_gain * before_->total_rate) {
    retreat(before_->connections, sample.time);
    return;
  }
  before_.reset();
  const bool has_far_to_go =
      sample.remaining > std::max(smallest_parallel_file, bytes_in(1s, total_rate));
  if (has_far_to_go && total_rate > 0 && target_ < limit && sample.time >= next_trial_) {
    before_ = Step{target_, total_rate};
    target_ = std::min(limit, std::max(first_step, 2 * target_));
  }
}

void ConcurrencyController::retreat(unsigned connections, Instant now) {
  target_ = std::max(1U, std::min(target_, connections));
  before_.reset();
  next_trial_ = now + rest_between_trials;
}

}  // namespace mm
