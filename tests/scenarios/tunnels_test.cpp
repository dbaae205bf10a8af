#include "tests/support/scenario.h"

namespace mm::test {
namespace {

using Tunnels = Scenario;

TEST_F(Tunnels, AMappedHostIsInterceptedForAsManyRequestsAsTheClientLikes) {
  origin.on(path, file(model));
  mirror.start();

  Connection client = mirror.tunnel("zoo.test:443");
  client.wire().start_tls("zoo.test", mirror.get("/ca.pem").body);
  for (int round = 0; round < 3; ++round) {
    EXPECT_TRUE(delivered(client.ask({"GET", path, {{"Host", "zoo.test"}}}), model));
  }
  EXPECT_EQ(origin.requests().size(), 1U);
}

TEST_F(Tunnels, AnUnmappedHostIsReachedBlind) {
  origin.on(path, file(model));
  origin.on("/upload", echo());
  mirror.start();

  Connection client = mirror.tunnel("other.test:443");
  client.wire().start_tls("other.test", origin.certificate_pem());
  const Reply answer = client.ask({"GET", path, {{"Host", "other.test"}}});
  EXPECT_TRUE(delivered(answer, model));
  EXPECT_FALSE(answer.headers.has("Cache-Status"));
  EXPECT_TRUE(delivered(client.ask({"POST", "/upload", {}, other_model}), other_model));
}

TEST_F(Tunnels, ABlindOneEndsWhenUpstreamHangsUp) {
  origin.on(path, [](Exchange& exchange) { exchange.head(200, {}).send("the end").hang_up(); });
  mirror.start();

  EXPECT_TRUE(delivered(mirror.tunnel("other.test:80").ask({"GET", path}), "the end"));
}

TEST_F(Tunnels, StrictLeavesAHostThatIsPassedWholeBlind) {
  origin.on(path, file(model));
  mirror.start_with(map_with_rules({rule("https://other.test/**", "pass")}), {"--strict"});

  Connection client = mirror.tunnel("other.test:443");
  client.wire().start_tls("other.test", origin.certificate_pem());
  EXPECT_TRUE(delivered(client.ask({"GET", path}), model));
}

// This is how Node's fetch asks for an http:// URL.
TEST_F(Tunnels, PlainHttpInsideIsMirroredToo) {
  origin.on(path, file(model));
  mirror.start();

  Connection client = mirror.connect();
  ASSERT_EQ(client.ask({"CONNECT", "zoo.test:80", {{"Host", "zoo.test"}, {"Connection", "close"}}})
                .status,
            200);
  EXPECT_TRUE(delivered(client.ask({"GET", path, {{"Host", "zoo.test"}}}), model));
  EXPECT_TRUE(mirror.stores(url));
}

TEST_F(Tunnels, PathsInsideBelongToTheHostAndNotToTheMirror) {
  origin.on("/ca.pem", file("upstream's own"));
  mirror.start();

  EXPECT_TRUE(delivered(mirror.get("https://zoo.test/ca.pem"), "upstream's own"));
}

TEST_F(Tunnels, AHostHeaderInsideCannotPutAFileUnderAnotherHostsName) {
  origin.on(path,
            [](Exchange& exchange) { exchange.reply(200, exchange.request().headers["Host"]); });
  mirror.start();

  const Reply confused = mirror.get(secure_url, {{"Host", "other.test"}});
  EXPECT_TRUE(delivered(confused, "zoo.test") || failed_visibly(confused)) << confused;
  EXPECT_TRUE(delivered(mirror.get(secure_url), "zoo.test"));
}

TEST_F(Tunnels, TheCaIsMadeOnceAndJoinsTheSystemsRoots) {
  mirror.start();
  const std::string ca = mirror.get("/ca.pem").body;
  mirror.restart();

  EXPECT_TRUE(ca.starts_with("-----BEGIN CERTIFICATE-----"));
  EXPECT_TRUE(delivered(mirror.get("/ca.pem"), ca));
  const std::string bundle = mirror.get("/ca-bundle.pem").body;
  EXPECT_TRUE(contains(bundle, ca));
  EXPECT_GT(bundle.size(), 10 * ca.size()) << "the system's roots are missing";
  EXPECT_FALSE(contains(bundle, "PRIVATE KEY"));
}

TEST_F(Tunnels, TheOperatorsOwnCaSigns) {
  const Identity ca = Identity::make("DNS:ca.test");
  origin.on(path, file(model));
  mirror.start({"--ca-cert", mirror.scratch().write("own.pem", ca.certificate_pem), "--ca-key",
                mirror.scratch().write("own.key", ca.key_pem)});

  EXPECT_TRUE(delivered(mirror.get("/ca.pem"), ca.certificate_pem));
  EXPECT_TRUE(delivered(mirror.get(secure_url), model));
}

}  // namespace
}  // namespace mm::test
