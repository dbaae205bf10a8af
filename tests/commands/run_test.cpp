#include <csignal>

#include "tests/commands/commands.h"

namespace mm::test {
namespace {

using RunCommand = Commands;

TEST_F(RunCommand, CountsMissesThenHitsAndLeavesNoSecretsBehind) {
  origin.on(path, file(model));
  const std::string job = "curl -fsS -o got " + secure_url;
  EXPECT_TRUE(exited(run_job({"--map", "url_map.json"}, job), 0, "1 misses"));
  origin.go_down();
  EXPECT_TRUE(exited(run_job({"--map", "url_map.json"}, job), 0, "1 hits"));
  EXPECT_TRUE(read("got") == model);
  for (const auto& entry : std::filesystem::recursive_directory_iterator(mirror.data_dir())) {
    EXPECT_NE(entry.path().filename(), "admin.token");
    EXPECT_FALSE(entry.is_regular_file() && contains(contents_of(entry.path()), "PRIVATE KEY"))
        << entry;
  }
}

TEST_F(RunCommand, PassesOnWordsAndExitStatusAndWarnsOfNoRequest) {
  EXPECT_EQ(cli({"run", "--", "printf", "%s|", "[a,b]", "", "--help"}).out, "[a,b]||--help|");
  EXPECT_TRUE(exited(run_job({}, "exit 42"), 42, "made no request"));
  EXPECT_TRUE(exited(run_job({}, "kill -KILL $$"), 128 + SIGKILL));
  EXPECT_TRUE(exited(cli({"run", "--", "./no-such-program"}), 127, "no-such-program"));
  EXPECT_TRUE(exited(cli({"run"}), 2));
}

TEST_F(RunCommand, PassesOnSignals) {
  Process job(command(
      {"run", "--", "sh", "-c", "trap 'exit 7' TERM; echo ready; while :; do sleep 0.1; done"}));
  ASSERT_TRUE(eventually([&] { return contains(job.out(), "ready"); }));
  job.signal(SIGTERM);
  EXPECT_TRUE(exited(job.wait(), 7));
}

TEST_F(RunCommand, NamesWhatStrictRefused) {
  const Outcome outcome = run_job({"--strict", "--json"}, "curl -fsS " + secure_url);
  EXPECT_TRUE(exited(outcome, 22, "1 refused"));
  EXPECT_EQ(Json::parse(outcome.out)["refused_urls"], Json({secure_url}));
}

TEST_F(RunCommand, LocksWithNoMapAndThenRunsStrictAndOffline) {
  origin.on(path, redirect("https://cdn.test/blob?sig=1"));
  origin.on("/blob", file(model));
  origin.on("/download", file(other_model));
  origin.on("/simple/", reply(200, "<html>index</html>", {{"Content-Type", "text/html"}}));
  origin.on("/api/runs.json", echo());
  const std::string files =
      "curl -fsSL -o a " + secure_url + "; curl -fsS -o b 'http://other.test/download?id=1'";
  const std::string rest =
      "; curl -fsS https://zoo.test/simple/; curl -fsS -d x https://zoo.test/api/runs.json";
  write("lock.json", map_with_rules({rule("https://zoo.test/api/runs.json", "pass")}).dump());
  ASSERT_TRUE(exited(run_job({"--lock", "lock.json"}, files + rest), 0));
  const std::string lock = read("lock.json");
  EXPECT_EQ(mappings_in("lock.json"),
            Json({{secure_url, {{"sha256", hash}, {"size", model.size()}}},
                  {"http://other.test/download?id=1",
                   {{"sha256", other_hash}, {"size", model.size()}}}}));
  EXPECT_EQ(Json::parse(lock)["rules"].size(), 1U);

  EXPECT_TRUE(exited(run_job({"--lock", "lock.json"}, files + rest), 0));
  EXPECT_EQ(read("lock.json"), lock);
  EXPECT_TRUE(exited(run_job({"--map", "lock.json", "--strict"}, files + rest), 0));
  EXPECT_TRUE(
      exited(run_job({"--map", "lock.json", "--strict"}, "curl -f https://zoo.test/new.onnx"), 22));
  origin.go_down();
  const std::size_t connections = origin.connections();
  EXPECT_TRUE(exited(run_job({"--map", "lock.json", "--strict", "--offline"}, "rm a b; " + files),
                     0, "2 hits"));
  EXPECT_TRUE(read("a") == model && read("b") == other_model);
  EXPECT_EQ(origin.connections(), connections);
}

TEST_F(RunCommand, KeepsTheLockOfAFailedRunAndAllOfAMapThatIsItsOwnLock) {
  origin.on(path, file(model));
  const std::string before = "{\n  // kept\n  \"http://cdn.test/unused\": {}\n}\n";
  write("map.json", before);
  const Words flags = {"--map", "map.json", "--lock", "map.json"};
  EXPECT_TRUE(exited(run_job(flags, "curl -fsS -o a " + url + "; false"), 1, "not written"));
  EXPECT_EQ(read("map.json"), before);
  EXPECT_TRUE(exited(run_job(flags, "curl -fsS -o a " + url), 0));
  EXPECT_TRUE(contains(read("map.json"), "// kept\n  \"http://cdn.test/unused\": {},\n"));
  EXPECT_TRUE(contains(read("map.json"), hash));
}

TEST_F(RunCommand, TwoJobsWithDifferentPinsBothPassThroughOneParent) {
  origin.on(path, file(model));
  mirror.start();
  ASSERT_TRUE(delivered(mirror.get(url), model));
  ASSERT_TRUE(mirror.stores(url));
  origin.on(path, file(other_model));
  for (const std::string& pin : {hash, other_hash}) {
    data_dir = pin;
    write("branch.json", map_with_mapping(url, {{"sha256", pin}}).dump());
    const Words flags = {"--map", "branch.json", "--strict", "--parent", mirror.url()};
    EXPECT_TRUE(exited(run_job(flags, "curl -fsS -o got " + url), 0));
    EXPECT_EQ(sha256_hex(read("got")), pin);
  }
}

using EnvCommand = Commands;

TEST_F(EnvCommand, SetsAShellUp) {
  origin.on(path, file(model));
  mirror.start({"--client-token", "a-token-for-clients"});
  const Outcome env = cli({"env", "--job", "nightly", "--client-token", "a-token-for-clients"});
  ASSERT_TRUE(exited(env, 0, "HF_ENDPOINT=" + mirror.url() + "/j/nightly/t/"));
  const std::string script = env.out + R"(: "${https_proxy:?}"; curl -fsS -o got )" + secure_url;
  EXPECT_TRUE(exited(run({.words = {"sh", "-ec", script}, .home = mirror.scratch().path()}), 0));
  EXPECT_TRUE(read("got") == model);
  EXPECT_TRUE(eventually([&] { return contains(mirror.access_log(), "job=\"nightly\""); }));
}

TEST_F(EnvCommand, GivesAContainerAnEntryPointAndTheCa) {
  // No server runs, so nothing listens there.
  EXPECT_TRUE(exited(
      cli({"env", "--format", "docker", "--listen", ":8123", "--allow-client", "172.17.0.0/16"}), 0,
      "-e https_proxy=http://host.docker.internal:8123"));
  mirror.start();
  const Outcome docker = cli({"env", "--format", "docker", "--dir", "ca"});
  EXPECT_TRUE(exited(docker, 0, "--network host"));
  EXPECT_TRUE(contains(docker.out, "/ca:/etc/modelmirror:ro -e "));
  EXPECT_TRUE(contains(docker.out, "SSL_CERT_FILE=/etc/modelmirror/ca-bundle.pem"));
  EXPECT_TRUE(contains(read("ca/ca-bundle.pem"), mirror.get("/ca.pem").body));
  EXPECT_TRUE(
      exited(cli({"env", "--format", "github"}), 0, "\nhttps_proxy=" + mirror.url() + "\n"));
  EXPECT_TRUE(exited(cli({"env", "--format", "dokcer"}), 2, "docker"));
}

}  // namespace
}  // namespace mm::test
