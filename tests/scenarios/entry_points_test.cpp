#include "tests/support/scenario.h"

namespace mm::test {
namespace {

using EntryPoints = Scenario;

TEST_F(EntryPoints, AllLeadToOneStoredFile) {
  origin.on("/2024/resnet.weights", file(model));
  Json map = map_with_mapping(secure_url, "{BASE}/2024/resnet.weights");
  map["base"] = "https://bucket.test";
  mirror.start_with(map);
  ASSERT_TRUE(delivered(mirror.get(secure_url), model));
  ASSERT_TRUE(mirror.stores(secure_url));

  for (const std::string& target :
       Words{secure_url, "/https/zoo.test" + path, "/https://zoo.test" + path,
             "/https:/zoo.test" + path, "/files/2024/resnet.weights",
             "/sha256/" + sha256_hex(model)}) {
    SCOPED_TRACE(target);
    const Reply hit = mirror.get(target);
    EXPECT_TRUE(delivered(hit, model));
    EXPECT_EQ(hit.headers["Cache-Status"], "modelmirror; hit");
    EXPECT_EQ(hit.headers["X-Checksum-Sha256"], sha256_hex(model));
  }
  ASSERT_EQ(origin.requests().size(), 1U);
  EXPECT_EQ(origin.requests()[0].headers["Host"], "bucket.test");
}

TEST_F(EntryPoints, AMirrorUrlIsMirroredWithoutBeingInTheMap) {
  origin.on(path, file(model));
  mirror.start_with(empty_map());

  EXPECT_TRUE(delivered(mirror.get("/http/zoo.test" + path), model));
  EXPECT_TRUE(delivered(mirror.get("/http/zoo.test" + path), model));
  EXPECT_EQ(origin.requests().size(), 1U);
}

TEST_F(EntryPoints, FilesFetchesAMappingByItsPath) {
  origin.on(path, file(model));
  mirror.start_with(map_with_mapping(url, {{"path", "vision/res net.weights"}}));

  EXPECT_TRUE(delivered(mirror.get("/files/vision/res%20net.weights"), model));
  EXPECT_TRUE(has_status(mirror.get("/files/vision/unknown.weights"), 404));
}

TEST_F(EntryPoints, Sha256FetchesAPinnedFileAndKnowsNoOther) {
  origin.on(path, file(model));
  mirror.start_with(map_with_mapping(url, {{"sha256", sha256_hex(model)}}));

  EXPECT_TRUE(delivered(mirror.get("/sha256/" + sha256_hex(model)), model));
  EXPECT_TRUE(has_status(mirror.get("/sha256/" + sha256_hex(other_model)), 404));
}

TEST_F(EntryPoints, AProxyRequestForTheMirrorItselfIsAnsweredThere) {
  origin.on(path, file(model));
  mirror.start();

  EXPECT_TRUE(has_status(mirror.get(mirror.url() + "/healthz"), 200));
  EXPECT_TRUE(delivered(mirror.get(mirror.url() + "/http/zoo.test" + path), model));
  EXPECT_EQ(origin.requests().size(), 1U);
}

TEST_F(EntryPoints, OneConnectionCarriesMissesHitsAndErrors) {
  origin.on(path, file(model));
  mirror.start();

  Connection client = mirror.connect();
  EXPECT_TRUE(delivered(client.ask({.target = url}), model));
  EXPECT_TRUE(has_status(client.ask({.method = "HEAD", .target = url}), 200));
  EXPECT_TRUE(has_status(client.ask({.target = "http://zoo.test/absent.weights"}), 404));
  EXPECT_TRUE(delivered(client.ask({.target = url}), model));
}

TEST_F(EntryPoints, SpellingsOfOneUrlShareAnEntry) {
  origin.on("/~zoo/a.weights", file(model));
  mirror.start();

  for (const char* spelling :
       {"http://zoo.test/~zoo/a.weights", "http://ZOO.test:80/~zoo/a.weights",
        "http://zoo.test/%7ezoo/%61.weights", "http://zoo.test/~zoo/old/../a.weights"}) {
    EXPECT_TRUE(delivered(mirror.get(spelling), model)) << spelling;
  }
  EXPECT_EQ(origin.requests().size(), 1U);
}

TEST_F(EntryPoints, UrlsThatOnlyLookAlikeDoNot) {
  const Words targets = {"/net?rev=1", "/net?rev=2", "/net%3Frev=1", "/v1/net",
                         "/v1%2Fnet",  "/my%20net",  "/my+net",      "/Net?rev=1"};
  for (const std::string& target : targets) origin.on(target, file("bytes of " + target));
  mirror.start();

  for (const char* prefix : {"http://zoo.test", "/http/zoo.test"}) {
    for (const std::string& target : targets) {
      EXPECT_TRUE(delivered(mirror.get(prefix + target), "bytes of " + target));
    }
  }
  EXPECT_EQ(origin.requests().size(), targets.size());
}

TEST_F(EntryPoints, AClientTokenIsThePasswordOrAPathPrefix) {
  origin.on(path, file(model));
  mirror.start({"--client-token", "runner-secret"});
  const std::string job_and_token = "Basic am9iLTc6cnVubmVyLXNlY3JldA==";  // job-7:runner-secret

  const Reply refused = mirror.get(url);
  EXPECT_EQ(refused.status, 407);
  EXPECT_TRUE(contains(refused.headers["Proxy-Authenticate"], "Basic"));
  EXPECT_TRUE(failed_visibly(mirror.get("/http/zoo.test" + path)));
  EXPECT_TRUE(failed_visibly(mirror.get("/t/wrong/http/zoo.test" + path)));
  EXPECT_EQ(origin.connections(), 0U);

  EXPECT_TRUE(delivered(mirror.get(url, {{"Proxy-Authorization", job_and_token}}), model));
  EXPECT_TRUE(delivered(mirror.get("/t/runner-secret/http/zoo.test" + path), model));
  EXPECT_FALSE(origin.requests().at(0).headers.has("Proxy-Authorization"));
  mirror.stop();
  EXPECT_FALSE(contains(mirror.access_log(), "runner-secret"));
}

}  // namespace
}  // namespace mm::test
