#include "server/mirror/fill/host_limits.h"

#include <gtest/gtest.h>

namespace mm {
namespace {

constexpr Instant morning = Instant() + 9h;

TEST(HostLimits, LargeFillsShareTheLimitAndEachGetsOneConnection) {
  EXPECT_EQ((Host{.limit = 8, .fills = 1}.fair_share()), 8U);
  EXPECT_EQ((Host{.limit = 8, .fills = 3}.fair_share()), 2U);
  EXPECT_EQ((Host{.limit = 8, .fills = 20}.fair_share()), 1U);
}

TEST(HostLimits, A429HalvesWhatWasInUseAndLeavesOne) {
  Host host{.limit = 8, .connections = 6};
  host.slow_down(morning);
  EXPECT_EQ(host.limit.load(), 3U);
  EXPECT_FALSE(host.has_room());
  host.slow_down(morning);
  host.slow_down(morning);
  EXPECT_EQ(host.limit.load(), 1U);
}

TEST(HostLimits, ALoweredLimitOutlivesItsFillAndBindsNoOtherHost) {
  HostLimits hosts(8);
  hosts.named("zoo.test", morning)->slow_down(morning);

  EXPECT_EQ(hosts.named("zoo.test", morning + 1min)->limit.load(), 1U);
  EXPECT_EQ(hosts.named("cdn.test", morning + 1min)->limit.load(), 8U);
}

TEST(HostLimits, AHostThatIsNeverIdleGetsItsLimitBack) {
  HostLimits hosts(8);
  const std::shared_ptr<Host> busy = hosts.named("zoo.test", morning);
  busy->slow_down(morning);

  EXPECT_EQ(hosts.named("zoo.test", morning + 2min), busy);
  EXPECT_EQ(busy->limit.load(), 8U);
}

TEST(RateLimiter, ChargesAddUpAndIdleTimeIsNotSavedUp) {
  RateLimiter limiter(1000);
  const Instant first = limiter.charge(1000, morning);
  EXPECT_EQ(limiter.charge(2000, morning), first + 2s);
  EXPECT_GT(limiter.charge(1000, morning + 1h), morning + 1h + 900ms);
}

TEST(RateLimiter, WithoutARateNobodyWaits) {
  EXPECT_EQ(RateLimiter(0).charge(1U << 30U, morning), morning);
}

}  // namespace
}  // namespace mm
