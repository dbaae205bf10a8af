#include <atomic>
#include <thread>

#include "tests/faults/faults.h"

namespace mm::test {
namespace {

struct ExpiringLinks : Scenario, testing::WithParamInterface<int> {};

TEST_P(ExpiringLinks, AreRenewedWhateverTheStatus) {
  origin.on(path, in_turn({redirect("/first"), redirect("/first"), redirect("/second")}));
  const Headers etag = {{"ETag", "\"1\""}};
  origin.on("/first", in_turn({cut_short(model, 300'000, etag),
                               reply(GetParam(), "<html>This link has expired</html>")}));
  origin.on("/second", file(model, {.headers = etag}));
  mirror.start();

  EXPECT_TRUE(delivered(mirror.get(url), model));
}

INSTANTIATE_TEST_SUITE_P(Upstream, ExpiringLinks,
                         testing::Values(200, 400, 401, 403, 404, 410, 412, 416, 498, 500, 618));

using Redirects = Scenario;

TEST_F(Redirects, ToAnotherSchemeAreNotFollowed) {
  const std::string secret = mirror.scratch().write("secret.txt", "for the owner's eyes");
  mirror.start();

  for (const std::string& location :
       {"file://" + secret, std::string("ftp://cdn.test/a"), std::string("gopher://cdn.test/a"),
        std::string("data:,owner's"), std::string("http://"), std::string("")}) {
    origin.on(path, redirect(location));
    const Reply refused = mirror.get(url);
    EXPECT_TRUE(has_status(refused, 502)) << location;
    EXPECT_FALSE(contains(refused.body, "owner's"));
  }
}

TEST_F(Redirects, ThatNeverRepeatAndNeverEndAreGivenUp) {
  origin.on(path, [](Exchange& exchange) {
    redirect(exchange.request().target +
             (contains(exchange.request().target, "?") ? "x" : "?"))(exchange);
  });
  mirror.start();

  const Reply failure = mirror.get(url);
  EXPECT_TRUE(has_status(failure, 502));
  EXPECT_TRUE(contains(failure.body, "redirects more than"));
}

TEST_F(Redirects, LeadOnlyToCertifiedHosts) {
  origin.on(path, redirect("https://uncertified.test/blob"));
  origin.on("/blob", file(model));
  mirror.start();

  EXPECT_TRUE(has_status(mirror.get(url), 502));
  EXPECT_TRUE(origin.requests("/blob").empty());
}

// A byte every 50 ms, for as long as anyone listens.
void drip(Exchange& exchange, std::string_view bytes) {
  for (std::size_t at = 0; at < bytes.size() && exchange.is_open(); ++at) {
    exchange.raw(bytes.substr(at, 1));
    std::this_thread::sleep_for(50ms);
  }
}

Script dripping(const std::string& content) {
  return [=](Exchange& exchange) {
    const std::size_t from = range_start(exchange);
    exchange.head(206, {{"ETag", "\"1\""},
                        {"Content-Length", std::to_string(content.size() - from)},
                        {"Content-Range", content_range(from, content.size(), content.size())}});
    drip(exchange, content.substr(from, 1000));
  };
}

using Stalls = Scenario;

TEST_F(Stalls, ATrickleIsDroppedAndAskedAgain) {
  origin.on(path, in_turn({dripping(model), file(model, {.headers = {{"ETag", "\"1\""}}})}));
  mirror.start({"--stall-timeout", "500ms"});

  EXPECT_TRUE(delivered(mirror.get(url), model));
}

TEST_F(Stalls, AnOriginThatOnlyEverTricklesIsGivenUp) {
  origin.on(path, dripping(model));
  mirror.start({"--stall-timeout", "300ms", "--retry-window", "1s"});

  EXPECT_TRUE(failed_visibly(mirror.get(url)));
}

TEST_F(Stalls, SoIsAHeaderThatNeverEndsOrNeverBegins) {
  origin.on("/slow.bin", [](Exchange& exchange) {
    drip(exchange, "HTTP/1.1 200 OK\r\nNote: " + std::string(1000, 'x'));
  });
  origin.on("/silent.bin", [](Exchange& exchange) { exchange.wait_for(Gate()); });
  origin.on("/endless.bin", [](Exchange& exchange) {
    exchange.raw("HTTP/1.1 200 OK\r\n");
    for (int line = 0; line < 1000; ++line)
      exchange.raw("Note: " + std::string(1000, 'x') + "\r\n");
  });
  mirror.start({"--stall-timeout", "300ms", "--retry-window", "500ms"});

  EXPECT_TRUE(has_status(mirror.get("http://zoo.test/slow.bin"), 504));
  EXPECT_TRUE(has_status(mirror.get("http://zoo.test/silent.bin"), 504));
  EXPECT_TRUE(failed_visibly(mirror.get("http://zoo.test/endless.bin")));
}

class RateLimits : public Stocked {
 protected:
  // The first file draws a 429. Whoever asks for any before the pause has ended is counted.
  void impose_a_pause() {
    const auto lifted = std::make_shared<std::atomic<Instant>>();
    for (unsigned number = 0; number < 4; ++number) {
      origin.on(path_of(number), [lifted, clock = clock, early = early,
                                  serve = file(content_of(number))](Exchange& exchange) {
        if (lifted->load() == Instant()) {
          *lifted = clock->now() + 20s;
          exchange.reply(429, "later", {{"Retry-After", "20"}});
          return;
        }
        if (clock->now() < lifted->load()) ++*early;
        serve(exchange);
      });
    }
  }

  const std::shared_ptr<TestClock> clock = mirror.use_test_clock();
  const std::shared_ptr<std::atomic<int>> early = std::make_shared<std::atomic<int>>(0);
};

TEST_F(RateLimits, MakeAllFillsForAHostShareOneWait) {
  impose_a_pause();
  mirror.start({"--retry-window", "30m"});
  std::vector<Connection> clients;
  clients.push_back(mirror.begin(url_of(0)));
  ASSERT_TRUE(eventually([&] {
    const Json fills = mirror.list("/fills");
    return !fills.empty() && !fills[0].at("last_error").is_null();
  }));

  for (unsigned number = 1; number < 4; ++number) clients.push_back(mirror.begin(url_of(number)));
  clock->fast_forward();
  for (unsigned number = 0; number < 4; ++number) {
    EXPECT_TRUE(delivered(clients[number].finish(), content_of(number)));
  }
  EXPECT_EQ(*early, 0);
  EXPECT_EQ(origin.requests().size(), 5U);
}

TEST_F(RateLimits, AreHeededByAColdHead) {
  impose_a_pause();
  mirror.start({"--retry-window", "30m"});
  Connection first = mirror.begin(url_of(0));
  ASSERT_TRUE(eventually([&] {
    const Json fills = mirror.list("/fills");
    return !fills.empty() && !fills[0].at("last_error").is_null();
  }));

  clock->fast_forward();
  EXPECT_EQ(mirror.head(url_of(1)).status, 200);
  EXPECT_EQ(*early, 0);
}

TEST_F(RateLimits, AreLearnedFromAColdHead) {
  impose_a_pause();
  mirror.start({"--retry-window", "30m"});

  clock->fast_forward();
  EXPECT_EQ(mirror.head(url_of(0)).status, 200);
  EXPECT_EQ(*early, 0);
}

TEST_F(RateLimits, LetTheNextSourceGoFirst) {
  origin.on("/busy", reply(429, "later", {{"Retry-After", "200"}}));
  const Words sources = {"http://cdn.test/busy", url_of(0)};
  mirror.start_with(map_with_mapping(url, {{"sources", sources}}), {"--retry-window", "5m"});

  EXPECT_EQ(mirror.head(url).status, 200);
  EXPECT_EQ(origin.requests("/busy").size(), 1U);
}

TEST_F(RateLimits, DoNotHoldUpOtherHosts) {
  origin.on(path, reply(429, "later", {{"Retry-After", "600"}}));
  mirror.start({"--retry-window", "5m"});

  EXPECT_TRUE(has_status(mirror.get(url), 502));
  EXPECT_TRUE(delivered(mirror.get("/http/other.test" + path_of(1)), content_of(1)));
}

TEST_F(RateLimits, AWaitOfAgesIsAFailureAndNotAStormOfRequests) {
  mirror.start({"--retry-window", "100ms"});

  for (const char* wait : {"9999999999", "99999999999999", "Fri, 31 Dec 9999 23:59:59 GMT"}) {
    const std::size_t before = origin.requests().size();
    origin.on(path, reply(503, "later", {{"Retry-After", wait}}));
    ASSERT_TRUE(has_status(mirror.get(url), 502)) << wait;
    EXPECT_EQ(origin.requests().size(), before + 1) << wait;
  }
}

}  // namespace
}  // namespace mm::test
