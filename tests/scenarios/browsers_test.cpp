// A mirror with no token keeps web pages out, and never asks for a Hub token in clear.

#include "tests/support/scenario.h"

namespace mm::test {
namespace {

using Browsers = Scenario;

TEST_F(Browsers, APageOfAnotherSiteIsRefusedAndAPersonIsNot) {
  origin.on(path, file(model));
  mirror.start();
  const std::string target = "/http/zoo.test" + path;
  for (const Headers& fields :
       {Headers{{"Sec-Fetch-Site", "cross-site"}}, Headers{{"Sec-Fetch-Site", "same-site"}},
        Headers{{"Origin", "http://page.test"}}}) {
    EXPECT_TRUE(has_status(mirror.get(target, fields), 403));
  }
  EXPECT_TRUE(origin.requests().empty());
  EXPECT_TRUE(delivered(
      mirror.get(target, {{"Sec-Fetch-Site", "cross-site"}, {"Sec-Fetch-User", "?1"}}), model));
  EXPECT_TRUE(delivered(mirror.get(url, {{"Sec-Fetch-Site", "cross-site"}}), model)) << "by proxy";
}

TEST_F(Browsers, AForeignHostNameIsRefused) {
  origin.on(path, file(model));
  mirror.start({"--alias", "mirror.test"});
  for (const std::string& target : Words{"/http/zoo.test" + path, "/env.sh", "/metrics"}) {
    EXPECT_TRUE(has_status(mirror.get(target, {{"Host", "page.test:8080"}}), 403)) << target;
    for (const char* host : {"localhost:9", "[::1]:9", "Mirror.test"}) {
      EXPECT_TRUE(has_status(mirror.get(target, {{"Host", host}}), 200)) << target << host;
    }
  }
}

TEST_F(Browsers, TheHubEndpointIsGivenOnlyForLoopbackOrTls) {
  mirror.start({"--alias", "mirror.test"});
  EXPECT_TRUE(contains(mirror.get("/env.sh").body, "HF_ENDPOINT="));
  const std::string remote = mirror.get("/env.sh", {{"Host", "mirror.test"}}).body;
  EXPECT_TRUE(contains(remote, "https_proxy=") && !contains(remote, "HF_ENDPOINT"));
  EXPECT_TRUE(contains(
      mirror.get("/env.sh", {{"Host", "mirror.test"}, {"X-Forwarded-Proto", "https"}}).body,
      "HF_ENDPOINT=https://mirror.test/hf"));
}

}  // namespace
}  // namespace mm::test
