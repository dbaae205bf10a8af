#include <atomic>
#include <memory>

#include "tests/support/scenario.h"

namespace mm::test {
namespace {

using Upstream = Scenario;

TEST_F(Upstream, RedirectsAreFollowedInsideAndForgotten) {
  origin.on(path, redirect("/releases/7"));
  origin.on("/releases/7", redirect("https://cdn.test/blob?signature=a%2Fb+c"));
  origin.on("/blob?signature=a%2Fb+c", file(model));
  mirror.start();

  EXPECT_TRUE(delivered(mirror.get(url), model));
  ASSERT_TRUE(mirror.stores(url));
  EXPECT_TRUE(delivered(mirror.get(url), model));
  EXPECT_EQ(origin.requests().size(), 3U);
}

TEST_F(Upstream, ARedirectLoopIsAnError) {
  origin.on(path, redirect(path));
  mirror.start({"--retry-window", "1s"});

  EXPECT_TRUE(has_status(mirror.get(url), 502));
}

TEST_F(Upstream, PassingTroubleIsRetried) {
  const Script hang_up = [](Exchange& exchange) { exchange.hang_up(); };
  origin.on(path, in_turn({reply(503), hang_up, reply(500), file(model)}));
  mirror.use_test_clock()->fast_forward();
  mirror.start({"--retry-window", "30m"});

  EXPECT_TRUE(delivered(mirror.get(url), model));
}

TEST_F(Upstream, ARateLimitIsWaitedOut) {
  const auto clock = mirror.use_test_clock();
  const auto lifted = std::make_shared<std::atomic<Instant>>();
  const Script impose = [clock, lifted](Exchange& exchange) {
    *lifted = clock->now() + 20s;
    exchange.reply(429, "later", {{"Retry-After", "20"}});
  };
  const Script enforce = [clock, lifted, serve = file(model),
                          ban = reply(403)](Exchange& exchange) {
    (clock->now() >= lifted->load() ? serve : ban)(exchange);
  };
  origin.on(path, in_turn({impose, enforce}));
  mirror.start({"--retry-window", "10m"});
  clock->fast_forward();

  EXPECT_TRUE(delivered(mirror.get(url), model));
  EXPECT_EQ(origin.requests().size(), 2U);
}

TEST_F(Upstream, LastingTroubleIsA502ThatNamesTheUrl) {
  origin.go_down();
  mirror.use_test_clock()->fast_forward();
  mirror.start();

  const Reply failure = mirror.get(url);
  EXPECT_TRUE(has_status(failure, 502));
  EXPECT_TRUE(contains(failure.body, url));
  EXPECT_TRUE(contains(failure.body, "503"));
  EXPECT_TRUE(contains(failure.headers["Proxy-Status"], "modelmirror"));
}

TEST_F(Upstream, ARefusalKeepsItsStatusAndIsNotRemembered) {
  mirror.start();

  for (const int status : {401, 403, 404, 410}) {
    origin.on(path, reply(status));
    EXPECT_TRUE(has_status(mirror.get(url), status));
  }
  origin.on(path, file(model));
  EXPECT_TRUE(delivered(mirror.get(url), model));
}

TEST_F(Upstream, AnErrorIsNothingThatAScriptCouldSaveAsTheFile) {
  mirror.start();

  const Reply plain = mirror.get(url);
  EXPECT_TRUE(has_status(plain, 404));
  EXPECT_FALSE(plain.headers.has("Content-Length"));
  const Reply resumed = mirror.get(url, {{"Range", "bytes=4096-"}});
  EXPECT_TRUE(has_status(resumed, 404));
  EXPECT_EQ(resumed.body, "");
}

TEST_F(Upstream, AChunkedFileGetsALength) {
  origin.on(path, [content = model](Exchange& exchange) {
    exchange.head(200, {{"Transfer-Encoding", "chunked"}}).send(chunk(content)).send(chunk(""));
  });
  mirror.start();

  const Reply answer = mirror.get(url);
  EXPECT_TRUE(delivered(answer, model));
  EXPECT_EQ(answer.headers["Content-Length"], std::to_string(model.size()));
}

TEST_F(Upstream, ChunksThatStopShortAreNotTheFile) {
  const Script break_off = [start = model.substr(0, 9000)](Exchange& exchange) {
    exchange.head(200, {{"Transfer-Encoding", "chunked"}}).send(chunk(start)).hang_up();
  };
  origin.on(path, in_turn({break_off, file(model)}));
  mirror.start();

  const Reply first = mirror.get(url);
  EXPECT_TRUE(delivered(first, model) || failed_visibly(first)) << first;
  EXPECT_TRUE(delivered(mirror.get(url), model));
}

TEST_F(Upstream, ItsCertificateMustBeTrusted) {
  origin.on(path, file(model));
  mirror.trust_flags.clear();
  mirror.start();

  const Reply failure = mirror.get("/https/zoo.test" + path);
  EXPECT_TRUE(has_status(failure, 502));
  EXPECT_TRUE(contains(failure.body, "certificate"));
  EXPECT_TRUE(origin.requests().empty());
}

TEST_F(Upstream, ItsCertificateMustNameTheHost) {
  origin.on(path, file(model));
  mirror.start();

  EXPECT_TRUE(has_status(mirror.get("/https/uncertified.test" + path), 502));
  EXPECT_TRUE(origin.requests().empty());
}

}  // namespace
}  // namespace mm::test
