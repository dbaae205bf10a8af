#include "tests/support/scenario.h"

namespace mm::test {
namespace {

using Refusals = Scenario;

TEST_F(Refusals, StrictNamesTheUrlAndTheRemedyByEveryEntryPoint) {
  mirror.start_with(empty_map(), {"--strict"});

  for (const std::string& target : {secure_url, "/https/zoo.test" + path}) {
    const Reply refusal = mirror.get(target);
    EXPECT_TRUE(has_status(refusal, 403));
    EXPECT_EQ(refusal.reason, "Not in URL map");
    EXPECT_TRUE(contains(refusal.body, secure_url));
    EXPECT_TRUE(contains(refusal.body, "modelmirror add"));
    EXPECT_FALSE(refusal.headers.has("Content-Length"));
  }
  EXPECT_TRUE(has_status(mirror.get(url), 403));
  EXPECT_TRUE(mirror.lists("/unmapped", secure_url));
  EXPECT_EQ(origin.connections(), 0U);
}

TEST_F(Refusals, StrictLetsOtherMethodsThroughOnlyUnderAPassRule) {
  origin.on(path, echo());
  mirror.start_with(
      map_with_rules({rule("http://zoo.test/**", "mirror"), rule("http://other.test/**", "pass")}),
      {"--strict"});

  EXPECT_TRUE(has_status(mirror.ask({"POST", url, {}, "report"}), 403));
  EXPECT_EQ(origin.connections(), 0U);
  EXPECT_TRUE(delivered(mirror.ask({"POST", "http://other.test" + path, {}, "report"}), "report"));
}

TEST_F(Refusals, StrictWithholdsAStoredFileThatTheMapNoLongerNames) {
  origin.on(path, file(model));
  mirror.start();
  ASSERT_TRUE(delivered(mirror.get(url), model));
  mirror.stop();
  mirror.start_with(empty_map(), {"--strict"});

  EXPECT_TRUE(has_status(mirror.get(url), 403));
}

TEST_F(Refusals, DotSegmentsCannotLeaveARule) {
  mirror.start_with(map_with_rules({rule("http://zoo.test/public/**", "mirror")}), {"--strict"});

  for (const char* prefix : {"http://zoo.test", "/http/zoo.test"}) {
    for (const std::string up : {"..", "%2E%2e", ".%2e"}) {
      EXPECT_TRUE(has_status(mirror.get(prefix + ("/public/" + up) + path), 403)) << up;
    }
  }
  EXPECT_EQ(origin.connections(), 0U);
}

TEST_F(Refusals, DenyCoversEveryMethodAndShowsItsNote) {
  const Json note = {{"note", "ask for a copy in the bucket"}};
  mirror.start_with(map_with_rules({rule("https://zoo.test/**", "deny", note)}));

  for (const char* method : {"GET", "POST", "DELETE"}) {
    for (const std::string& target : {secure_url, "/https/zoo.test" + path}) {
      const Reply refusal = mirror.ask({method, target});
      EXPECT_TRUE(has_status(refusal, 403)) << method << ' ' << target;
      EXPECT_TRUE(contains(refusal.body, "ask for a copy in the bucket"));
    }
  }
  EXPECT_EQ(origin.connections(), 0U);
}

TEST_F(Refusals, OfflineServesWhatIsStoredHoweverOld) {
  origin.on(path, file(model));
  mirror.start_with(map_with_rules({rule("https://zoo.test/**", "mirror", {{"ttl", "0s"}})}));
  ASSERT_TRUE(delivered(mirror.get(secure_url), model));
  mirror.restart({"--offline"});

  EXPECT_TRUE(delivered(mirror.get(secure_url), model));
  EXPECT_EQ(origin.connections(), 1U);
}

TEST_F(Refusals, OfflineOpensNoConnectionForAnything) {
  origin.on(path, file(model));
  mirror.start({"--offline"});

  const Reply miss = mirror.get(url);
  EXPECT_TRUE(has_status(miss, 504));
  EXPECT_TRUE(contains(miss.body, "offline"));
  EXPECT_TRUE(has_status(mirror.head(url), 504));
  EXPECT_TRUE(has_status(mirror.get("http://other.test" + path), 504));
  EXPECT_TRUE(has_status(mirror.ask({"POST", url}), 504));
  // Either the tunnel is refused, or it is intercepted so that the refusal can name the URL.
  const int tunnel = mirror.connect().ask({"CONNECT", "other.test:443"}).status;
  EXPECT_TRUE(tunnel == 504 || (tunnel == 200 && mirror.get("https://other.test/").status == 504));
  EXPECT_EQ(origin.connections(), 0U);
}

TEST_F(Refusals, ALoopbackUpstreamNeedsTheOperatorsPermission) {
  const std::string address = "127.0.0.1:" + std::to_string(origin.port());
  origin.on(path, file(model));
  mirror.allow_flags.clear();
  mirror.start_with(map_with_mapping(url, "http://" + address + path));

  for (const std::string& target : {url, "http://" + address + path, "/http/" + address + path}) {
    const Reply refusal = mirror.get(target);
    EXPECT_TRUE(failed_visibly(refusal)) << target;
    EXPECT_TRUE(contains(refusal.body, "--allow-upstream"));
  }
  EXPECT_TRUE(failed_visibly(mirror.connect().ask({"CONNECT", address})));
  EXPECT_EQ(origin.connections(), 0U);
}

TEST_F(Refusals, AMalformedRequestGetsA400AndHarmsNothing) {
  mirror.start();

  for (const char* request :
       {"not http at all\r\n\r\n", "GET /healthz HTTP/1.1\r\n\r\n",
        "POST http://zoo.test/ HTTP/1.1\r\nHost: zoo.test\r\nTransfer-Encoding: gzip\r\n"
        "Content-Length: 0\r\n\r\n"}) {
    Connection client = mirror.connect();
    client.wire().write(request);
    EXPECT_TRUE(has_status(client.finish(), 400)) << request;
  }
  EXPECT_TRUE(has_status(mirror.get("/healthz"), 200));
  EXPECT_EQ(origin.connections(), 0U);
}

}  // namespace
}  // namespace mm::test
