#include "tests/support/scenario.h"

namespace mm::test {
namespace {

// What real hosts expect of a client, and what clients expect of them.
class RealHosts : public Scenario {
 protected:
  // Gives `model` to a request whose field has this value, and `otherwise` to any other.
  Script only_with(const std::string& name, const std::string& value, const Script& otherwise,
                   const Headers& fields = {}) const {
    return [=, wanted = file(model, {.headers = fields})](Exchange& exchange) {
      (exchange.request().headers[name] == value ? wanted : otherwise)(exchange);
    };
  }
};

TEST_F(RealHosts, EachVariantGoesToItsOwnClients) {
  mirror.start();
  for (const std::string name : {"Accept", "User-Agent", "Referer", "X-Api-Version"}) {
    const Headers vary = {{"Vary", name}};
    origin.on("/" + name, only_with(name, "a/b", file(other_model, {.headers = vary}), vary));
    for (int round = 0; round < 2; ++round) {
      EXPECT_TRUE(delivered(mirror.get("http://zoo.test/" + name), other_model)) << name;
      ASSERT_TRUE(mirror.stores("http://zoo.test/" + name));
      EXPECT_TRUE(delivered(mirror.get("http://zoo.test/" + name, {{name, "a/b"}}), model)) << name;
    }
    EXPECT_EQ(origin.requests("/" + name).size(), 2U) << name;
  }
}

TEST_F(RealHosts, ASpecificAcceptIsAVariantEvenWithoutVary) {
  origin.on(path, only_with("Accept", "a/b", file(other_model)));
  mirror.start();
  EXPECT_TRUE(delivered(mirror.get(url, {{"Accept", "a/b"}}), model));
  EXPECT_TRUE(delivered(mirror.get(url), other_model));
}

TEST_F(RealHosts, ARefererNeverCarriesTheMirrorsToken) {
  origin.on(path, file(model));
  mirror.start({"--client-token", "door"});
  const Headers referer = {{"Referer", mirror.url() + "/t/door/http/zoo.test/"}};
  for (const char* method : {"GET", "POST"}) {
    ASSERT_TRUE(has_status(mirror.ask({method, "/t/door/http/zoo.test" + path, referer}), 200));
    EXPECT_FALSE(origin.requests().back().headers.has("Referer")) << method;
  }
}

TEST_F(RealHosts, AFileThatNeedsAnUnknownFieldIsPrivate) {
  origin.on(path, only_with("X-Zoo-Key", "k", reply(403)));
  mirror.start();
  EXPECT_TRUE(delivered(mirror.get(url, {{"X-Zoo-Key", "k"}}), model));
  EXPECT_TRUE(has_status(mirror.get(url), 403));
  EXPECT_TRUE(has_status(mirror.get(url, {{"X-Zoo-Key", "other"}}), 403));
}

TEST_F(RealHosts, AnUnknownFieldThatIsNotNeededCostsNoHit) {
  origin.on(path, file(model, {.headers = {{"Vary", "Authorization"}}}));
  mirror.start();
  for (const char* id : {"1", "2"})
    EXPECT_TRUE(delivered(mirror.get(url, {{"X-Zoo-Trace", id}}), model));
  EXPECT_EQ(origin.requests().size(), 1U);
}

TEST_F(RealHosts, ARedirectCarriesItsCookieAndTheFilesName) {
  origin.on("/share",
            reply(302, "", {{"Location", "/store/digits.raw"}, {"Set-Cookie", "guest=1; Path=/"}}));
  origin.on("/store/digits.raw", only_with("Cookie", "guest=1", reply(403)));
  mirror.start();
  const Reply answer = mirror.get("http://zoo.test/share");
  EXPECT_TRUE(delivered(answer, model));
  EXPECT_EQ(answer.headers["Content-Disposition"], R"(inline; filename="digits.raw")");
  EXPECT_TRUE(has_status(mirror.get("http://zoo.test/store/digits.raw"), 403));
}

TEST_F(RealHosts, TheClientFollowsARedirectToAPageOrToALogin) {
  origin.on("/folder", redirect("/folder/"));
  origin.on("/folder/", reply(200, "<html>links</html>"));
  origin.on(path, redirect("http://other.test/login"));
  origin.on("/login", reply(401));
  mirror.start();
  EXPECT_EQ(mirror.get("http://zoo.test/folder").headers["Location"], "/folder/");
  EXPECT_EQ(mirror.get("/http/zoo.test/folder").headers["Location"],
            mirror.url() + "/http/zoo.test/folder/");
  EXPECT_EQ(mirror.get("/http/zoo.test" + path).headers["Location"], "http://other.test/login");
}

TEST_F(RealHosts, ASignedRequestReachesItsHostAsItIs) {
  const std::string signature = "AWS4-HMAC-SHA256 Signature=1";
  origin.on(path, only_with("Authorization", signature, reply(403)));
  mirror.start();
  EXPECT_TRUE(delivered(mirror.get(url, {{"Authorization", signature}, {"Range", "bytes=5-9"}}),
                        model.substr(5, 5)));
  EXPECT_EQ(origin.requests().back().headers["Range"], "bytes=5-9");
}

TEST_F(RealHosts, AzuresRangeFieldSelectsARange) {
  origin.on(path, file(model));
  mirror.start();
  EXPECT_TRUE(delivered(mirror.get(url, {{"x-ms-range", "bytes=5-9"}}), model.substr(5, 5)));
}

TEST_F(RealHosts, OnlyAWriteThatSucceedsEndsTheStoredCopy) {
  origin.on(path, in_turn({file(model), reply(403), reply(201), file(other_model), reply(204),
                           reply(404)}));
  mirror.start();
  ASSERT_TRUE(delivered(mirror.get(url), model));
  ASSERT_TRUE(has_status(mirror.ask({.method = "PUT", .target = url, .body = "x"}), 403));
  EXPECT_TRUE(delivered(mirror.get(url), model));
  ASSERT_TRUE(has_status(mirror.ask({.method = "PUT", .target = url, .body = "x"}), 201));
  EXPECT_TRUE(delivered(mirror.get(url), other_model));
  ASSERT_TRUE(has_status(mirror.ask({.method = "DELETE", .target = url}), 204));
  EXPECT_TRUE(has_status(mirror.get(url), 404));
}

TEST_F(RealHosts, AFileAgreesWithTheChecksumBesideIt) {
  mirror.start();
  for (const std::string checksum : {"/a/w.sha256", "/b/SHA256SUMS"}) {
    const std::string described = checksum.substr(0, 3) + "w";
    origin.on(described, file(model));
    ASSERT_TRUE(delivered(mirror.get("http://zoo.test" + described), model));
    origin.on(described, file(other_model));
    origin.on(checksum, file("new"));
    EXPECT_TRUE(delivered(mirror.get("http://zoo.test" + checksum), "new"));
    EXPECT_TRUE(delivered(mirror.get("http://zoo.test" + described), other_model));
  }
}

TEST_F(RealHosts, AnEmptyAnswerDoesNotReplaceAFileAndACopyStatesItsAge) {
  origin.on(path, in_turn({file(model), reply(200)}));
  const auto clock = mirror.use_test_clock();
  mirror.start();
  ASSERT_TRUE(delivered(mirror.get(url), model));
  ASSERT_TRUE(mirror.stores(url));
  clock->skip(20min);
  const Reply answer = mirror.get(url);
  EXPECT_TRUE(delivered(answer, model));
  EXPECT_GE(std::stoi(answer.headers["Age"]), 1200);
}

TEST_F(RealHosts, AHostMayThinkForLongerThanTheStallTimeout) {
  const Gate thought;
  const Gate never;
  const auto after = [&](const Gate& gate) -> Script {
    return [gate, answer = file(model)](Exchange& exchange) { answer(exchange.wait_for(gate)); };
  };
  origin.on(path, in_turn({after(thought), after(never)}));
  mirror.start({"--stall-timeout", "300ms", "--retry-window", "1h"});
  Connection client = mirror.begin(url);
  ASSERT_TRUE(eventually([&] { return origin.requests().size() > 1; }));
  thought.open();
  EXPECT_TRUE(client.read_head().status == 200);
}

TEST_F(RealHosts, AFileThatComesOnlyInBoundedRangesIsFetched) {
  const std::string large = weights(65 * mib);
  origin.on(path, redirect("http://cdn.test/blob"));
  origin.on("/blob", [whole = file(large)](Exchange& exchange) {
    const std::string range = exchange.request().headers["Range"];
    (range.empty() || range.ends_with('-') ? reply(400) : whole)(exchange);
  });
  mirror.start();
  EXPECT_TRUE(delivered(mirror.get(url), large));
}

}  // namespace
}  // namespace mm::test
