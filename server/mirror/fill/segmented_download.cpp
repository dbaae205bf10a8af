#include "server/mirror/fill/segmented_download.h"

namespace mm {
namespace {

constexpr ByteRange whole_file{0, open_end};
constexpr Duration planning_interval = 10ms;
constexpr Duration pause_after_failure = 1s;
constexpr Duration timing_interval = 2s;
constexpr Duration unawaited_after = 200ms;
constexpr Duration pause_for_small_ranges = 500ms;
constexpr std::size_t max_segments = 16;
constexpr std::uint64_t largest_bounded_range = 64 * mib;

}  // namespace

Task<std::optional<AttemptFailure>> SegmentedDownload::run() {
  executor_ = co_await this_executor();
  while (true) {
    const AsyncEvent::Epoch seen = replan_.epoch();
    plan();
    if (segments_.empty()) break;
    co_await replan_.wait(seen, now() + planning_interval);
  }
  if (has_share_) --host_.fills;
  if (is_done() && !is_hopeless_) co_return std::nullopt;
  if (failed_attempt_) failed_attempt_->progress = last_progress_;
  co_return failed_attempt_;
}

bool SegmentedDownload::is_done() const {
  return progress_.is_stored || (progress_.writer && progress_.writer->is_complete());
}

std::vector<Gap> SegmentedDownload::gaps() const {
  std::vector<ByteRange> ahead;
  for (const Segment& segment : segments_) {
    if (!segment.is_dropped)
      ahead.push_back({progress_.writer->extents().reach(segment.front()),
                       segment.is_whole ? open_end : segment.asked.end});
  }
  const ByteRange file{0, progress_.writer->validators().size.value_or(open_end)};
  return gaps_of(progress_.writer->extents().holes(file), ahead);
}

void SegmentedDownload::plan() {
  if (progress_.fill->demand() == Demand::cancelled) progress_.is_declined = true;
  if ((context_.is_closing() || progress_.is_declined) && !is_done()) {
    failed_attempt_ = AttemptFailure{shutting_down()};
    is_hopeless_ = true;
  }
  if (is_done() || is_hopeless_) {
    for (Segment& segment : segments_) drop(segment);
    return;
  }
  // A small file finishes too soon to be worth taking a connection from another fill.
  const bool is_large = progress_.writer && progress_.writer->validators().size.value_or(
                                                open_end) >= smallest_parallel_file;
  if (is_large && !std::exchange(has_share_, true)) ++host_.fills;
  const bool by_ranges = progress_.writer && progress_.writer->takes_ranges();
  if (segments_.empty()) {
    if (!failed_attempt_) launch(by_ranges ? gaps().front().range : whole_file);
  } else if (by_ranges && progress_.writer->validators().size && source_takes_ranges_ &&
             now() >= std::max(no_new_connection_until_, context_.backoff.end_of(host_name_))) {
    serve_readers();
    relieve_stragglers();
    adjust_connections();
  }
}

void SegmentedDownload::serve_readers() {
  InFlightBody& in_flight = progress_.writer->in_flight();
  for (const auto& [offset, end] : in_flight.take_wants()) {
    for (Segment& segment : segments_) {
      if (segment.wanted.begin <= offset && offset <= segment.front()) segment.awaited_at = now();
    }
    if (progress_.writer->extents().reach(offset) > offset) continue;
    const std::optional<ByteRange> range =
        range_for_reader(gaps(), {offset, end}, concurrency_.rate(), latency_);
    if (range && segments_.size() >= max_segments) drop_unawaited();
    if (range && segments_.size() < max_segments) {
      if (end - offset <= largest_small_range) sparing_until_ = now() + pause_for_small_ranges;
      launch(*range, true);
    } else {
      in_flight.keep_wanting(
          {offset, end});  // The connection that the reader waits for may yet fail.
    }
  }
}

// Drops a connection whose reader has gone, to make room for a new reader.
void SegmentedDownload::drop_unawaited() {
  Segment* idlest = nullptr;
  for (Segment& segment : segments_) {
    if (segment.is_dropped) return;
    if (!segment.for_reader || segment.position <= segment.wanted.begin) continue;
    if (idlest == nullptr || segment.awaited_at < idlest->awaited_at) idlest = &segment;
  }
  if (idlest != nullptr && now() >= idlest->awaited_at + unawaited_after) drop(*idlest);
}

void SegmentedDownload::adjust_connections() {
  const auto running = [](const Segment& segment) { return !segment.is_dropped; };
  const auto is_starting = [](const Segment& segment) { return segment.offered.empty(); };
  auto connections = static_cast<unsigned>(std::ranges::count_if(segments_, running));
  const std::uint64_t received = progress_.writer->extents().total();
  concurrency_.observe(
      {.time = now(),
       .received = received,
       .remaining = progress_.writer->validators().size.value_or(received) - received,
       .connections = connections,
       .all_flowing = std::ranges::none_of(segments_, is_starting) &&
                      now() >= std::max(throttled_until_, sparing_until_),
       .latency = latency_},
      host_.fair_share());

  if (host_.connections > host_.limit && connections > host_.fair_share()) {
    // Another fill needs its share. Give up the connection that is furthest ahead.
    Segment& last = *std::ranges::max_element(segments_, {}, &Segment::front);
    if (!last.for_reader) drop(last);
    return;
  }
  if (now() < sparing_until_ && !std::ranges::all_of(segments_, &Segment::for_reader)) return;
  for (; connections < concurrency_.target() && host_.has_room(); ++connections) {
    const std::optional<ByteRange> range = range_for_helper(gaps(), concurrency_.rate());
    if (!range) break;
    launch(*range);
  }
}

std::optional<double> SegmentedDownload::Segment::take_rate(Instant time) {
  if (!last_seen) last_seen = {time, position};
  const std::chrono::duration<double> elapsed = time - last_seen->first;
  if (elapsed < timing_interval) return std::nullopt;
  const std::uint64_t gained = position - last_seen->second;
  last_seen = {time, position};
  return static_cast<double>(gained) / elapsed.count();
}

void SegmentedDownload::relieve_stragglers() {
  for (Segment& segment : segments_) {
    const bool is_flowing =
        !segment.offered.empty() && !segment.is_dropped && now() >= throttled_until_;
    if (!is_flowing) segment.last_seen.reset();
    const std::optional<double> rate = is_flowing ? segment.take_rate(now()) : std::nullopt;
    if (!rate || !host_.has_room()) continue;
    for (const Gap& gap : gaps()) {
      const std::optional<ByteRange> range =
          range_for_relief(gap.range, *rate, concurrency_.best_rate());
      if (gap.range.begin != segment.front() || !range) continue;
      concurrency_.expect_less();
      launch(*range);
      return;
    }
  }
}

void SegmentedDownload::launch(ByteRange wanted, bool for_reader) {
  const std::uint64_t size =
      progress_.writer ? progress_.writer->validators().size.value_or(open_end) : 0;
  const bool is_bounded = progress_.needs_bounded_ranges;
  if (is_bounded) wanted = wanted.first(largest_bounded_range);
  const ByteRange asked{wanted.begin - std::min(wanted.begin, overlap),
                        wanted.end >= size && !is_bounded ? open_end : wanted.end};
  failed_attempt_.reset();
  ++host_.connections;
  segments_.push_back({.fetch = Fetch(context_.upstream_config),
                       .wanted = wanted,
                       .asked = asked,
                       .for_reader = for_reader});
  if (executor_) spawn(*executor_, run_segment(std::prev(segments_.end())));
}

void SegmentedDownload::drop(Segment& segment) {
  segment.is_dropped = true;
  segment.fetch.cancel();
}

// Keeps one connection that is reading the whole file, if there is one.
void SegmentedDownload::fall_back_to_whole() {
  progress_.writer->distrust_ranges();
  bool has_one = false;
  for (Segment& segment : segments_) {
    if (segment.is_dropped) continue;
    if (!segment.is_whole || std::exchange(has_one, true)) drop(segment);
  }
}

void SegmentedDownload::note_failure(const Segment& segment, const Error& error) {
  if (is_hopeless_) return;
  is_hopeless_ = invalidates_body(error.code);
  const bool is_refusal = error.code == Errc::upstream_refused || error.code == Errc::protocol;
  failed_attempt_ =
      AttemptFailure{.error = error,
                     .retry_after = retry_after(error, wall_time()),
                     .may_be_transient = is_refusal && (segment.redirected || progress_.writer)};
  if (segment.position <= segment.wanted.begin) {
    no_new_connection_until_ = now() + pause_after_failure;
    if (segments_.size() > 1)
      concurrency_.retreat(static_cast<unsigned>(segments_.size() - 1), now());
  }
  context_.backoff.note(host_name_, error);
  if (error.code == Errc::rate_limited) host_.slow_down(now());
}

}  // namespace mm
