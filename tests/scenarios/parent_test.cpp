#include "tests/support/scenario.h"

namespace mm::test {
namespace {

// `mirror` is a job's own, and `shared` its parent.
struct Parent : Scenario {
  void start_job(const Json& map) { mirror.start_with(map, {"--parent", shared.url()}); }

  Server shared{origin};
};

TEST_F(Parent, GivesWhatUpstreamHasLost) {
  origin.on(path, file(model));
  shared.start();
  ASSERT_TRUE(delivered(shared.get(url), model));
  origin.go_down();
  start_job(map_with_mapping(url));

  EXPECT_TRUE(delivered(mirror.get(url), model));
  EXPECT_EQ(origin.requests().size(), 1U);
}

TEST_F(Parent, IsAskedByHashFirst) {
  origin.on("/elsewhere.weights", file(model));
  shared.start();
  ASSERT_TRUE(delivered(shared.get("http://zoo.test/elsewhere.weights"), model));
  ASSERT_TRUE(shared.stores("http://zoo.test/elsewhere.weights"));
  start_job(map_with_mapping(url, {{"sha256", sha256_hex(model)}}));

  EXPECT_TRUE(delivered(mirror.get(url), model));
  EXPECT_TRUE(origin.requests(path).empty());
}

TEST_F(Parent, ThatHasOtherBytesGivesWayToThePin) {
  origin.on(path, file(other_model));
  origin.on("/copy.weights", file(model));
  shared.start();
  ASSERT_TRUE(delivered(shared.get(url), other_model));
  start_job(map_with_mapping(
      url, {{"sha256", sha256_hex(model)}, {"sources", {"http://zoo.test/copy.weights"}}}));

  EXPECT_TRUE(delivered(mirror.get(url), model));
  EXPECT_TRUE(shared.stores("http://zoo.test/copy.weights")) << "for the next job";
}

TEST_F(Parent, CannotOverruleTheSourcesOfAMappingWithoutAPin) {
  origin.on(path, file(other_model));
  origin.on("/copy.weights", file(model));
  shared.start();
  start_job(map_with_mapping(url, "http://zoo.test/copy.weights"));

  EXPECT_TRUE(delivered(mirror.get(url), model));
}

TEST_F(Parent, ThatIsDownChangesNoAnswer) {
  origin.on(path, file(model));
  shared.start();
  mirror.start({"--parent", shared.url()});
  shared.stop();

  EXPECT_TRUE(delivered(mirror.get(url), model));
  EXPECT_TRUE(has_status(mirror.get("http://zoo.test/absent.weights"), 404));
}

TEST_F(Parent, NeedsNoAllowanceAndItsTokenIsNeverShown) {
  origin.on(path, file(model));
  shared.start({"--client-token", "open-sesame"});
  mirror.allow_flags.clear();
  mirror.start({"--parent", shared.url() + "/t/open-sesame"});

  EXPECT_TRUE(delivered(mirror.get(url), model));
  ASSERT_TRUE(mirror.stores(url));
  EXPECT_FALSE(contains(mirror.list("/artifacts").dump() + mirror.messages(), "open-sesame"));
  EXPECT_TRUE(has_status(mirror.get(shared.url() + "/healthz"), 403));
}

TEST_F(Parent, NeverSeesAClientsCredentials) {
  origin.on(path, guarded("Bearer mine", file(model)));
  shared.start();
  mirror.start({"--parent", shared.url()});

  EXPECT_TRUE(delivered(mirror.get(url, {{"Authorization", "Bearer mine"}}), model));
  EXPECT_TRUE(shared.list("/artifacts").empty());
}

}  // namespace
}  // namespace mm::test
