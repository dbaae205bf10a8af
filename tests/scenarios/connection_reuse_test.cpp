// Upstream connections are reused, but never so that one response can pass for another.

#include "tests/support/scenario.h"

namespace mm::test {
namespace {

// The parameter is the scheme.
class Reuse : public Scenario, public testing::WithParamInterface<std::string> {
 protected:
  void SetUp() override {
    origin.on("/a.bin", file(first));
    origin.on("/b.bin", file(second));
    mirror.start_with(
        map_with_rules({rule("*://zoo.test/api/**", "pass"), rule("*://zoo.test/**", "mirror")}),
        {"--threads", "1"});
  }

  [[nodiscard]] static std::string at(const std::string& target) {
    return GetParam() + "://zoo.test" + target;
  }

  // Its length covers only `start`.
  static Script overrunning(const std::string& start, const std::string& excess,
                            const Gate& before_excess, const Gate& after_excess) {
    return [=](Exchange& exchange) {
      exchange.head(200, {{"Content-Length", std::to_string(start.size())}}).send(start);
      exchange.wait_for(before_excess).raw(excess);
      after_excess.open();
    };
  }

  const std::string first = weights(3000, 1);
  const std::string second = weights(300 * kib, 2);
  const std::string forged = "HTTP/1.1 200 OK\r\nContent-Length: 6\r\n\r\nforged";
};

TEST_P(Reuse, FillsRedirectsAndRefusalsShareOneConnection) {
  origin.on("/moved.bin", reply(302, "see the other place", {{"Location", "/b.bin"}}));

  EXPECT_TRUE(delivered(mirror.get(at("/a.bin")), first));
  EXPECT_TRUE(delivered(mirror.get(at("/moved.bin")), second));
  EXPECT_TRUE(has_status(mirror.get(at("/missing.bin")), 404));
  EXPECT_TRUE(delivered(mirror.get(at("/b.bin")), second));
  // A body that nobody reads is waited for only briefly.
  EXPECT_LE(origin.connections(), 2U);
}

TEST_P(Reuse, PassedRequestsShareAConnectionOnlyWithTheirOwnCaller) {
  origin.on("/api/me", reply(200, "{}"));
  const auto connections_after = [&](const Headers& headers) {
    for (int count = 0; count < 3; ++count)
      EXPECT_TRUE(delivered(mirror.get(at("/api/me"), headers), "{}"));
    return origin.connections();
  };

  EXPECT_EQ(connections_after({}), 1U);
  EXPECT_EQ(connections_after({{"Authorization", "Negotiate YQ=="}}), 2U);
  EXPECT_EQ(connections_after({{"Authorization", "Negotiate Yg=="}}), 3U);
  EXPECT_EQ(connections_after({{"X-Modelmirror-Job", "another"}}), 4U);
  EXPECT_TRUE(delivered(mirror.get(at("/a.bin")), first));
  EXPECT_EQ(origin.connections(), 5U);
}

TEST_P(Reuse, AConnectionThatUpstreamHasClosedIsReplaced) {
  origin.on("/last.bin", [last = first](Exchange& exchange) {
    exchange.reply(200, last);
    exchange.hang_up();
  });
  ASSERT_TRUE(delivered(mirror.get(at("/last.bin")), first));

  EXPECT_TRUE(delivered(mirror.get(at("/b.bin")), second));
  EXPECT_EQ(origin.requests("/b.bin").size(), 1U);
}

TEST_P(Reuse, AWriteIsNeverSentTwice) {
  origin.on("/api/me", reply(200, "{}"));
  origin.on("/api/delete", [](Exchange& exchange) { exchange.hang_up(); });

  for (const char* body : {"", "{}"}) {
    ASSERT_EQ(mirror.ask({.method = "DELETE", .target = at("/api/me"), .body = body}).status, 200);
    const std::size_t before = origin.requests("/api/delete").size();
    EXPECT_TRUE(has_status(
        mirror.ask({.method = "DELETE", .target = at("/api/delete"), .body = body}), 502));
    EXPECT_EQ(origin.requests("/api/delete").size(), before + 1);
  }
}

TEST_P(Reuse, ExcessThatArrivesOnAnIdleConnectionIsNotTheNextResponse) {
  const Gate before;
  const Gate after;
  origin.on("/short.bin", overrunning(first, forged, before, after));
  ASSERT_TRUE(delivered(mirror.get(at("/short.bin")), first));
  before.open();
  ASSERT_TRUE(after.pass_within(patience));

  EXPECT_TRUE(delivered(mirror.get(at("/b.bin")), second));
  // That origin gets a new connection for each request from now on.
  EXPECT_TRUE(delivered(mirror.get(at("/a.bin")), first));
  EXPECT_EQ(origin.connections(), 3U);
}

TEST_P(Reuse, ExcessBehindALargeBodyIsNotTheNextResponse) {
  origin.on("/short.bin",
            reply(200, second + forged, {{"Content-Length", std::to_string(second.size())}}));
  ASSERT_TRUE(delivered(mirror.get(at("/short.bin")), second));

  EXPECT_TRUE(delivered(mirror.get(at("/a.bin")), first));
}

TEST_P(Reuse, ExcessThatArrivesAfterTheNextRequestIsNotItsResponse) {
  const std::string real = "HTTP/1.1 200 OK\r\nContent-Length: 3000\r\n\r\n" + first;
  int count = 0;
  for (const std::string& excess : {forged, std::string("the rest of a file\n")}) {
    const std::string target = "/late-" + std::to_string(++count) + ".bin";
    const Script late = [both = excess + real](Exchange& exchange) { exchange.raw(both); };
    origin.on(target, in_turn({late, file(first)}));
    mirror.restart({"--threads", "1"});
    ASSERT_TRUE(has_status(mirror.get(at("/api/warm")), 404));
    ASSERT_TRUE(delivered(mirror.get(at("/b.bin?v=" + std::to_string(count))), second));

    EXPECT_TRUE(delivered(mirror.get(at(target)), first)) << excess;
  }
}

TEST_P(Reuse, AFileThatFailsItsHashSpoilsItsConnection) {
  const Gate never;
  origin.on("/short.bin", [start = first, never](Exchange& exchange) {
    exchange.reply(200, start, {{"Repr-Digest", repr_digest(start + "more")}});
    exchange.wait_for(never);
  });
  ASSERT_TRUE(failed_visibly(mirror.get(at("/short.bin"))));

  EXPECT_TRUE(delivered(mirror.get(at("/b.bin")), second));
  EXPECT_EQ(origin.connections(), 2U);
}

INSTANTIATE_TEST_SUITE_P(Upstream, Reuse, testing::Values("http", "https"));

using PooledAddresses = Scenario;

TEST_F(PooledAddresses, TheParentsConnectionDoesNotOpenItsAddressToClients) {
  mirror.allow_flags.clear();
  mirror.connect_flags = {"--connect-to",
                          "other.test:80:127.0.0.1:" + std::to_string(origin.port())};
  origin.on("/https/zoo.test" + path, file(model));
  origin.on("/secret.bin", file(other_model));
  mirror.start({"--parent", "http://other.test", "--threads", "1"});
  ASSERT_TRUE(delivered(mirror.get(secure_url), model));

  EXPECT_TRUE(has_status(mirror.get("/http/other.test/secret.bin"), 403));
  EXPECT_TRUE(has_status(mirror.get("http://other.test/secret.bin"), 403));
  EXPECT_TRUE(origin.requests("/secret.bin").empty());
}

}  // namespace
}  // namespace mm::test
