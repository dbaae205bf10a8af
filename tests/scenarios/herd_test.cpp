#include <vector>

#include "tests/support/scenario.h"

namespace mm::test {
namespace {

using Herd = Scenario;

TEST_F(Herd, SharesOneFetchAndReadsWhileItRuns) {
  const Gate rest;
  origin.on(path, file(model, {.pause = {{512 * kib, rest}}}));
  mirror.start();

  std::vector<Connection> herd;
  herd.reserve(24);
  while (herd.size() < 24) herd.push_back(mirror.begin(url));
  int collapsed = 0;
  for (Connection& client : herd) {
    const Reply& so_far = client.read_body(256 * kib);
    ASSERT_EQ(so_far.body.size(), 256 * kib) << so_far;
    if (so_far.headers["Cache-Status"] == "modelmirror; fwd=miss; collapsed") ++collapsed;
  }
  rest.open();

  for (Connection& client : herd) EXPECT_TRUE(delivered(client.finish(), model));
  EXPECT_EQ(collapsed, 23);
  EXPECT_EQ(origin.requests().size(), 1U);
}

TEST_F(Herd, SharesAcrossEntryPoints) {
  const Gate rest;
  origin.on(path, file(model, {.pause = {{512 * kib, rest}}}));
  mirror.start();

  Connection by_tunnel = mirror.begin(secure_url);
  ASSERT_EQ(by_tunnel.read_head().status, 200);
  Connection by_prefix = mirror.begin("/https/zoo.test" + path);
  ASSERT_EQ(by_prefix.read_head().status, 200);
  rest.open();

  EXPECT_TRUE(delivered(by_tunnel.finish(), model));
  EXPECT_TRUE(delivered(by_prefix.finish(), model));
  EXPECT_EQ(origin.requests().size(), 1U);
}

TEST_F(Herd, OneClientLeavingCostsTheOthersNothing) {
  const Gate rest;
  origin.on(path, file(model, {.pause = {{512 * kib, rest}}}));
  mirror.start();

  Connection first = mirror.begin(url);
  ASSERT_EQ(first.read_body(kib).status, 200);
  Connection second = mirror.begin(url);
  ASSERT_EQ(second.read_body(kib).status, 200);
  first.hang_up();
  rest.open();

  EXPECT_TRUE(delivered(second.finish(), model));
  EXPECT_EQ(origin.requests().size(), 1U);
}

TEST_F(Herd, AFillOutlivesItsLastClient) {
  const Gate rest;
  origin.on(path, file(model, {.pause = {{512 * kib, rest}}}));
  mirror.start();

  ASSERT_EQ(mirror.begin(url).read_body(kib).status, 200);
  rest.open();

  ASSERT_TRUE(mirror.stores(url));
  EXPECT_TRUE(delivered(mirror.get(url), model));
  EXPECT_EQ(origin.requests().size(), 1U);
}

TEST_F(Herd, ASmallFileDoesNotPayForALargeOneUnderARate) {
  origin.on(path, file(weights(4 * mib)));
  origin.on("/small.bin", file("small"));
  mirror.start({"--upstream-rate", "100", "--drain-timeout", "0s"});
  Connection large = mirror.begin(url);
  ASSERT_EQ(large.read_body(kib).status, 200);

  EXPECT_TRUE(delivered(mirror.get("http://zoo.test/small.bin"), "small"));
}

TEST_F(Herd, AStalledFillDoesNotHoldUpOtherFiles) {
  const Gate rest;
  origin.on(path, file(model, {.pause = {{512 * kib, rest}}}));
  origin.on("/other.weights", file(other_model));
  mirror.start();

  Connection waiting = mirror.begin(url);
  ASSERT_TRUE(rest.reached());
  EXPECT_TRUE(delivered(mirror.get("http://zoo.test/other.weights"), other_model));
  rest.open();
  EXPECT_TRUE(delivered(waiting.finish(), model));
}

}  // namespace
}  // namespace mm::test
