#include <algorithm>

#include "tests/commands/commands.h"

namespace mm::test {
namespace {

// A job that works alone has the same result under `run`, with no flag to help it.
class Transparency : public Commands {
 protected:
  void expect_same_result(const std::string& script, const Words& own_variables) const {
    const Command alone{.words = {"sh", "-ec", script},
                        .home = mirror.scratch().path(),
                        .environment = own_variables};
    const Outcome direct = run(alone);
    ASSERT_TRUE(exited(direct, 0, hash));
    for (const Words& flags : {Words(), Words{"--lock", "lock.json"}}) {
      Command aided = alone;
      Words start = {program(), "run", "--data-dir", "job-data"};
      start.insert(start.end(), flags.begin(), flags.end());
      start.emplace_back("--");
      aided.words.insert(aided.words.begin(), start.begin(), start.end());
      EXPECT_TRUE(exited(run(aided), 0, hash));
    }
  }

  [[nodiscard]] std::string at(const std::string& start) const {
    return start + ":" + std::to_string(origin.port()) + path;
  }
};

TEST_F(Transparency, AJobKeepsTheRootsOfItsOwnVariable) {
  origin.on(path, file(model));
  for (const char* proxy_option : {"", "--noproxy '' "})
    expect_same_result("curl -fsS " + (proxy_option + at("https://127.0.0.1")) + " | sha256sum",
                       {"CURL_CA_BUNDLE=origin.pem"});
}

TEST_F(Transparency, AJobReachesItsOwnServer) {
  origin.on(path, file(model));
  expect_same_result("curl -fsS --noproxy '' " + at("http://0.0.0.0") + " | sha256sum", {});
}

TEST_F(Transparency, AJobLeavesByItsOwnProxy) {
  origin.on(path, file(model));
  mirror.start();
  expect_same_result("curl -fsS " + url + " | sha256sum", {"http_proxy=" + mirror.url()});
}

TEST_F(Transparency, ARedirectStillCannotLeadTheMirrorInside) {
  origin.on("/moved.weights", redirect(at("http://localhost")));
  origin.on(path, file(model));
  const std::string moved = "/http/127.0.0.1:" + std::to_string(origin.port()) + "/moved.weights";
  const Outcome job = run({.words = {program(), "run", "--data-dir", "job-data", "--", "sh", "-c",
                                     "curl -sS $MODELMIRROR_SERVER" + moved},
                           .home = mirror.scratch().path()});

  EXPECT_TRUE(contains(job.out, "not a public address"));
  EXPECT_EQ(origin.requests("/moved.weights").size(), 1U);
  EXPECT_TRUE(origin.requests(path).empty());
}

}  // namespace
}  // namespace mm::test
