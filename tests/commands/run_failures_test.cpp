// What makes `run` fail a job whose client has swallowed an error, and what does not.

#include <fmt/format.h>

#include "tests/commands/commands.h"

namespace mm::test {
namespace {

class RunFailures : public Commands {
 protected:
  Outcome swallowing(const Json& map, Words flags, const std::string& curl_words) const {
    write("map.json", map.dump());
    flags.insert(flags.end(), {"--map", "map.json", "--retry-window", "1ms"});
    return run_job(flags, "curl -sS -o got " + curl_words + " || true");
  }

  static std::string last_line_of(const Outcome& outcome) {
    return outcome.err.substr(outcome.err.rfind('\n', outcome.err.size() - 2) + 1);
  }
};

TEST_F(RunFailures, AFailedPinEndsWithItsUrlItsHashesAndACommandThatMendsIt) {
  origin.on(path, file(other_model));
  const Outcome job = swallowing(map_with_mapping(url, {{"sha256", hash}}), {"--json"}, url);
  ASSERT_TRUE(exited(job, 1, "error: " + url));
  EXPECT_TRUE(contains(job.err, hash) && contains(job.err, other_hash));
  const std::string command = "modelmirror accept " + url + " --map map.json";
  EXPECT_TRUE(contains(last_line_of(job), command));
  const Json report = Json::parse(job.out);
  EXPECT_EQ(report["exit_code"], 1);
  EXPECT_EQ(report["command_exit_code"], 0);
  EXPECT_EQ(report["problems"][0]["command"], command);

  ASSERT_TRUE(exited(cli({"accept", url, "--map", "map.json"}), 0));
  EXPECT_TRUE(exited(run_job({"--map", "map.json"}, "curl -fsS -o got " + url), 0));
}

TEST_F(RunFailures, APinnedFileThatNeverComesFailsTheJobUnlessARetryGetsIt) {
  const Json map = map_with_mapping(url, {{"sha256", hash}});
  EXPECT_TRUE(exited(swallowing(map, {}, url), 1, "--source COPY --map map.json"));
  origin.on(path, in_turn({reply(404), file(model)}));
  EXPECT_TRUE(
      exited(swallowing(map, {"--prefetch", "0"}, "-f " + url + " || curl -fsS -o got " + url), 0,
             "1 failed"));
}

TEST_F(RunFailures, ARefusalFailsTheJobAndItsOwnStatusIsKept) {
  const std::string command = "modelmirror add " + secure_url + " --map map.json";
  EXPECT_TRUE(exited(swallowing(empty_map(), {"--strict"}, secure_url), 1, command));
  EXPECT_TRUE(contains(read("got"), command));
  EXPECT_TRUE(exited(swallowing(empty_map(), {"--strict"}, secure_url + "; exit 42"), 42, command));
  EXPECT_TRUE(exited(swallowing(empty_map(), {"--offline"}, secure_url), 1, command));
  EXPECT_TRUE(exited(swallowing(map_with_mapping(url), {"--offline"}, url), 1,
                     "modelmirror sync --map map.json"));
  EXPECT_TRUE(
      exited(swallowing(empty_map(), {"--strict"}, "-d x " + url), 1, R"("action": "pass")"));
}

TEST_F(RunFailures, WhatTheMapPassesOrDeniesAndTelemetryDoNotCount) {
  const Json map = map_with_rules({rule("https://other.test/**", "pass"),
                                   rule("http://zoo.test/api/**", "pass"), rule(url, "deny")});
  std::string urls = url;
  for (const char* other :
       {"https://other.test/a", "http://zoo.test/api/a",
        "https://s3.amazonaws.com/datasets.huggingface.co/datasets/datasets/a/a.py",
        "http://datasets-server.mirror.test/hf/info", "$HF_ENDPOINT/api/telemetry/a",
        "$HF_ENDPOINT/api/agent-harnesses", "$HF_ENDPOINT/api/models/o/r/commits/main",
        "$HF_ENDPOINT/api/models/o/r/discussions?p=0"}) {
    urls += fmt::format(R"( -o got "{}")", other);
  }
  for (const Words& flags :
       {Words{"--strict", "--offline", "--json"}, Words{"--offline", "--json"}}) {
    const Outcome job = swallowing(map, flags, urls);
    ASSERT_TRUE(exited(job, 0));
    const Json report = Json::parse(job.out);
    EXPECT_EQ(report["refused"].get<int>() + report["failed"].get<int>(), 9);
    EXPECT_EQ(report["problems"], Json::array());
  }
}

TEST_F(RunFailures, WithAMapTheFoldersMappingsAreIgnoredButKeepTheirFiles) {
  origin.on(path, file(model));
  origin.on("/other.weights", file(other_model));
  ASSERT_TRUE(exited(cli({"add", url}), 0));
  EXPECT_TRUE(exited(swallowing(empty_map(), {"--strict"}, url), 1, "1 refused"));
  EXPECT_TRUE(exited(swallowing(map_with_rules({rule("http://zoo.test/**", "mirror")}),
                                {"--max-size", "1500K"}, "http://zoo.test/other.weights"),
                     0));
  EXPECT_TRUE(exited(run_job({"--strict", "--offline"}, "curl -fsS -o got " + url), 0));
  EXPECT_TRUE(read("got") == model);
}

TEST_F(RunFailures, EveryRefusalIsListed) {
  const Outcome job =
      swallowing(empty_map(), {"--strict", "--json"}, "'http://zoo.test/[1-300].bin'");
  ASSERT_TRUE(exited(job, 1, "20 of 300"));
  EXPECT_EQ(Json::parse(job.out)["refused_urls"].size(), 300U);
}

TEST_F(RunFailures, AStaleAnswerIsNamed) {
  origin.on(path, file(model));
  const Json map = map_with_rules({rule(url, "mirror", {{"ttl", "0s"}})});
  ASSERT_TRUE(exited(swallowing(map, {}, url), 0));
  origin.go_down();
  EXPECT_TRUE(
      exited(swallowing(map, {}, url), 0, "warning: " + url + ": upstream did not confirm"));
}

TEST_F(RunFailures, APortInUseIsNotAFailedTest) {
  mirror.start();
  EXPECT_TRUE(
      exited(run_job({"--listen", "127.0.0.1:" + std::to_string(mirror.port())}, "true"), 3));
}

TEST_F(RunFailures, OnlyTheJobCanUseItsMirror) {
  origin.on(path, file(model));
  const Outcome job = run_job({"--lock", "lock.json"}, R"(
      port=${http_proxy##*:}
      curl -sS -o got -w '%{http_code} ' -x "127.0.0.1:$port" http://zoo.test/stranger.weights
      curl -sS -o got -w '%{http_code} ' "127.0.0.1:$port/http/zoo.test/stranger.weights"
      curl -sS -o got -w '%{http_code}' "$MODELMIRROR_SERVER/http/zoo.test/resnet.weights"
      curl -sS -o other --noproxy '' "http://datasets-server.${HF_ENDPOINT#http://}/info"
      echo "${MODELMIRROR_CLIENT_TOKEN:-none}" >token)");
  ASSERT_TRUE(exited(job, 0));
  EXPECT_EQ(job.out, "407 403 200");
  EXPECT_EQ(mappings_in("lock.json").size(), 1U);
  EXPECT_FALSE(contains(read("lock.json") + job.err, read("token").substr(0, 32)));
}

}  // namespace
}  // namespace mm::test
