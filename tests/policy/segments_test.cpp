#include "server/policy/segments.h"

#include <gtest/gtest.h>

#include "common/units.h"

namespace mm {
namespace {

TEST(GapsOf, CutsHolesWhereConnectionsAre) {
  const std::vector<ByteRange> holes = {{10, 50}, {60, 100}};
  const std::vector<ByteRange> ahead = {{80, 90}, {10, open_end}, {55, 60}};

  EXPECT_EQ(gaps_of(holes, ahead),
            (std::vector<Gap>{
                {{10, 50}, true}, {{60, 80}, false}, {{80, 90}, true}, {{90, 100}, false}}));
}

TEST(RangeForReader, IsOnlyForOneThatIsFarAhead) {
  const std::vector<Gap> gaps = {{{0, gib}, true}};

  EXPECT_EQ(range_for_reader(gaps, {kib, gib}, 0, 40ms), std::nullopt);
  EXPECT_EQ(range_for_reader(gaps, {500 * mib, gib}, 0, 40ms), (ByteRange{500 * mib, gib}));
}

TEST(RangeForReader, EndsWithASmallRangeAndWaitsNoLongerThanARoundTrip) {
  const std::vector<Gap> gaps = {{{0, gib}, true}};
  const double rate = 100 * mib;

  EXPECT_EQ(range_for_reader(gaps, {10 * mib, 10 * mib + 8}, rate, 40ms),
            (ByteRange{10 * mib, 10 * mib + 64 * kib}));
  EXPECT_EQ(range_for_reader(gaps, {2 * mib, 2 * mib + 8}, rate, 40ms), std::nullopt);
  EXPECT_EQ(range_for_reader(gaps, {10 * mib, gib}, rate, 40ms), std::nullopt);
}

TEST(RangeForRelief, IsOnlyForAConnectionThatIsFarBehindWithFarToGo) {
  EXPECT_EQ(range_for_relief({0, 3 * mib}, 32 * kib, 8 * mib), (ByteRange{16 * kib, 3 * mib}));
  EXPECT_EQ(range_for_relief({0, 3 * mib}, mib, 8 * mib), std::nullopt);
  EXPECT_EQ(range_for_relief({0, 80 * kib}, 32 * kib, 8 * mib), std::nullopt);
}

// The target after five seconds, on a link of that rate with that much for each connection.
unsigned settled_target(ConcurrencyController ramp, std::uint64_t link, std::uint64_t each) {
  ConcurrencyController::Sample sample{.time = now(), .remaining = 100 * gib, .all_flowing = true};
  for (int tick = 0; tick < 500; ++tick) {
    sample.connections = ramp.target();
    sample.time += 10ms;
    sample.received += std::min(link, each * sample.connections) / 100;
    ramp.observe(sample, 8);
  }
  return ramp.target();
}

TEST(ConcurrencyController, AddsConnectionsOnlyWhileThatHelps) {
  EXPECT_EQ(settled_target(ConcurrencyController(0), gib, mib), 8U);
  EXPECT_EQ(settled_target(ConcurrencyController(0), 4 * mib, mib), 4U);
  EXPECT_EQ(settled_target(ConcurrencyController(0), mib, mib), 1U);
}

TEST(ConcurrencyController, StartsWithSeveralOnlyForALargeFileFromFarAway) {
  const auto first_target = [](std::uint64_t bytes, Duration latency) {
    ConcurrencyController controller(0);
    controller.observe({.time = now(), .remaining = bytes, .connections = 1, .latency = latency},
                       8);
    return controller.target();
  };

  EXPECT_EQ(first_target(gib, 40ms), 4U);
  EXPECT_EQ(first_target(gib, 1ms), 1U);
  EXPECT_EQ(first_target(10 * mib, 40ms), 1U);
}

TEST(ConcurrencyController, OpensNoMoreThanTheCapCanFeed) {
  EXPECT_EQ(settled_target(ConcurrencyController(4 * mib), gib, 3 * mib), 1U);
  EXPECT_EQ(settled_target(ConcurrencyController(7 * mib), gib, 2 * mib), 3U);
}

}  // namespace
}  // namespace mm
