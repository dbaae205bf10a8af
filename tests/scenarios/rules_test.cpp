#include "tests/support/scenario.h"

namespace mm::test {
namespace {

using Rules = Scenario;

// Holds a stored file whose lifetime is over.
class Revalidation : public Scenario {
 protected:
  void SetUp() override {
    origin.on(path, file(model));
    clock = mirror.use_test_clock();
    mirror.start_with(map_with_rules({rule("http://zoo.test/**", "mirror", {{"ttl", "0s"}})}));
    ASSERT_TRUE(delivered(mirror.get(url), model));
    ASSERT_TRUE(mirror.stores(url));
  }

  void expect_stale_copy() {
    const Reply answer = mirror.get(url);
    EXPECT_TRUE(delivered(answer, model));
    EXPECT_EQ(answer.headers["Cache-Status"], "modelmirror; hit; detail=stale");
    EXPECT_EQ(answer.headers["Repr-Digest"], repr_digest(model));
  }

  std::shared_ptr<TestClock> clock;
};

TEST_F(Revalidation, AnUnchangedFileIsNotSentAgain) {
  EXPECT_TRUE(delivered(mirror.get(url), model));
  EXPECT_EQ(origin.requests().size(), 2U);
  EXPECT_EQ(origin.body_bytes_sent(), model.size());
}

TEST_F(Revalidation, NewBytesBecomeANewVersionAndAnEvent) {
  const std::string old_etag = mirror.head(url).headers["ETag"];
  origin.on(path, file(other_model));

  const Reply answer = mirror.get(url);
  EXPECT_TRUE(delivered(answer, other_model));
  EXPECT_NE(answer.headers["ETag"], old_etag);
  EXPECT_TRUE(mirror.lists("/events", url));
}

TEST_F(Revalidation, TheCopyIsServedWhenUpstreamFails) {
  origin.go_down();
  expect_stale_copy();
}

TEST_F(Revalidation, TheCopyIsServedWhenUpstreamHasLostTheFile) {
  origin.on(path, reply(404));
  expect_stale_copy();
}

TEST_F(Revalidation, TheCopyIsServedWhenUpstreamIsSilent) {
  const Gate answer;
  origin.on(path, [answer](Exchange& exchange) { exchange.wait_for(answer).reply(404); });
  clock->fast_forward();
  expect_stale_copy();
  answer.open();
}

TEST_F(Revalidation, TheCopyIsServedWhenUpstreamSendsAPageInstead) {
  origin.on(path,
            reply(200, "<html>This domain is for sale</html>", {{"Content-Type", "text/html"}}));
  expect_stale_copy();
}

TEST_F(Rules, AMappingStaysFrozenUnderARuleThatFollowsUpstream) {
  Json map = map_with_mapping(url);
  map["rules"].push_back(rule("http://zoo.test/**", "mirror", {{"ttl", "0s"}}));
  origin.on(path, file(model));
  mirror.start_with(map);
  ASSERT_TRUE(delivered(mirror.get(url), model));

  origin.on(path, file(other_model));
  EXPECT_TRUE(delivered(mirror.get(url), model));
  EXPECT_EQ(origin.requests().size(), 1U);
}

TEST_F(Rules, TheFirstThatMatchesDecides) {
  origin.on("/nightly/a.weights", in_turn({file("monday"), file("tuesday")}));
  origin.on("/stable/a.weights", in_turn({file("monday"), file("tuesday")}));
  mirror.start_with(map_with_rules(
      {rule("http://zoo.test/nightly/**", "pass"), rule("http://zoo.test/**", "mirror")}));

  for (const char* day : {"monday", "tuesday"}) {
    EXPECT_TRUE(delivered(mirror.get("http://zoo.test/nightly/a.weights"), day));
    EXPECT_TRUE(delivered(mirror.get("http://zoo.test/stable/a.weights"), "monday"));
  }
}

TEST_F(Rules, SourcesTakeWhatThePatternMatched) {
  origin.on("/moved/v2/vision/a.weights", file(model));
  const Json sources = {{"sources", Words{"https://bucket.test/moved/{1}/{2}"}}};
  mirror.start_with(map_with_rules({rule("http://zoo.test/*/files/**", "mirror", sources)}));

  EXPECT_TRUE(delivered(mirror.get("http://zoo.test/v2/files/vision/a.weights"), model));
}

TEST_F(Rules, IgnoredQueryNamesGoUpstreamButNotIntoTheKey) {
  origin.on(path, file(model));
  mirror.start_with(
      map_with_rules({rule("http://zoo.test/**", "mirror", {{"ignore_query", Words{"job"}}})}));

  EXPECT_TRUE(delivered(mirror.get(url + "?job=1"), model));
  EXPECT_TRUE(delivered(mirror.get(url + "?job=2"), model));
  ASSERT_EQ(origin.requests().size(), 1U);
  EXPECT_EQ(origin.requests()[0].target, path + "?job=1");
}

TEST_F(Rules, WithoutAMapModelsAreMirroredAndPackageIndexesLeftAlone) {
  const std::string asset = "/owner/repo/releases/download/v1/a.weights";
  origin.on(asset, file(model));
  origin.on("/simple/torch/", in_turn({file("2.4"), file("2.5")}));
  mirror.map_flags.clear();
  mirror.start();

  for (const char* latest : {"2.4", "2.5"}) {
    EXPECT_TRUE(delivered(mirror.get("https://github.com" + asset), model));
    EXPECT_TRUE(delivered(mirror.get("http://pypi.org/simple/torch/"), latest));
  }
  EXPECT_EQ(origin.requests(asset).size(), 1U);
}

}  // namespace
}  // namespace mm::test
