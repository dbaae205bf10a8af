// A job sees one commit of a branch, and a stored listing answers for the Hub.

#include <fmt/format.h>

#include "tests/commands/commands.h"

namespace mm::test {
namespace {

class HubJobs : public Commands {
 protected:
  void SetUp() override {
    variables = {"MODELMIRROR_HF_UPSTREAM=http://hub.test"};
    for (const std::string& commit : {first, second}) {
      Json tree = Json::array({{{"type", "directory"}, {"path", "onnx"}},
                               {{"type", "directory"}, {"path", "onnx/deep"}}});
      for (const std::string leaf : {"a.txt", "b.txt", "onnx/c.txt", "onnx/deep/d.txt"}) {
        tree.push_back({{"type", "file"}, {"path", leaf}, {"size", 1}});
        origin.on(fmt::format("/o/r/resolve/{}/{}", commit, leaf), file(commit.substr(0, 1)));
      }
      origin.on("/api/models/o/r/tree/" + commit, reply(200, tree.dump()));
      origin.on("/api/models/o/r/revision/" + commit, description_of(commit));
    }
    origin.on(branch, description_of(first));
  }

  static Script description_of(const std::string& commit) {
    return reply(200, Json({{"id", "o/r"}, {"sha", commit}}).dump());
  }

  static std::string fetch(const std::string& leaf) {
    return fmt::format(R"(curl -fsS "$HF_ENDPOINT/o/r/resolve/main/{}"; )", leaf);
  }

  const std::string branch = "/api/models/o/r/revision/main";
  const std::string first = std::string(40, 'a');
  const std::string second = std::string(40, 'b');
};

TEST_F(HubJobs, RunResolvesABranchOnce) {
  origin.on(branch, in_turn({description_of(first), description_of(second)}));
  origin.on("/api/models/o/r", description_of(second));
  const Outcome job =
      run_job({"--hf-ttl", "1ms"}, fetch("a.txt") + fetch("b.txt") +
                                       R"(curl -fsS "$HF_ENDPOINT/api/models/o/r" >about)");
  EXPECT_EQ(job.out, "aa");
  EXPECT_EQ(Json::parse(read("about"))["sha"], first);
  EXPECT_EQ(origin.requests(branch).size(), 1U);
}

TEST_F(HubJobs, ServeHoldsEachLabelToItsCommit) {
  mirror.start({"--hf-upstream", "http://hub.test", "--hf-ttl", "1ms"});
  const auto file_for = [&](const std::string& prefix) {
    return mirror.get(prefix + "/hf/o/r/resolve/main/a.txt").body;
  };
  ASSERT_EQ(file_for("/j/one"), "a");
  origin.on(branch, description_of(second));
  ASSERT_TRUE(eventually([&] { return file_for("") == "b"; }));
  EXPECT_EQ(file_for("/j/two"), "b");
  EXPECT_EQ(file_for("/j/one"), "a");
}

TEST_F(HubJobs, ALabelKeepsItsCommitWhenThePinMoves) {
  mirror.start_with(map_with_mapping("hf://o/r@main", {{"commit", first}}),
                    {"--hf-upstream", "http://hub.test"});
  ASSERT_EQ(mirror.get("/j/one/hf/o/r/resolve/main/a.txt").body, "a");
  mirror.write_map(map_with_mapping("hf://o/r@main", {{"commit", second}}).dump());
  ASSERT_TRUE(eventually([&] { return mirror.get("/hf/o/r/resolve/main/a.txt").body == "b"; }));
  EXPECT_EQ(mirror.get("/j/one/hf/o/r/resolve/main/b.txt").body, "a");
}

TEST_F(HubJobs, AStaleCommitIsNamedAndNeverLocked) {
  ASSERT_EQ(run_job({}, fetch("a.txt")).out, "a");
  origin.on(branch, reply(503));
  EXPECT_TRUE(exited(run_job({"--hf-ttl", "1ms", "--retry-window", "100ms"}, fetch("a.txt")), 0,
                     "last known commit, " + first));
  EXPECT_TRUE(
      exited(run_job({"--lock", "lock.json", "--retry-window", "100ms"}, fetch("a.txt")), 22));
  origin.on(branch, description_of(second));
  ASSERT_EQ(run_job({"--lock", "lock.json"}, fetch("a.txt")).out, "b");
  EXPECT_EQ(mappings_in("lock.json")["hf://o/r@main"]["commit"], second);
}

TEST_F(HubJobs, RecordingAgainKeepsTheCommitAndWidensTheInclude) {
  ASSERT_EQ(run_job({"--lock", "lock.json"}, fetch("a.txt")).out, "a");
  origin.on(branch, description_of(second));
  EXPECT_TRUE(exited(run_job({"--map", "lock.json", "--strict"}, fetch("b.txt")), 0,
                     R"(outside the "include")"));
  ASSERT_EQ(run_job({"--lock", "lock.json"}, fetch("b.txt")).out, "a");
  EXPECT_EQ(mappings_in("lock.json")["hf://o/r@main"],
            Json({{"commit", first}, {"include", {"a.txt", "b.txt"}}}));
}

TEST_F(HubJobs, RecordingKeepsTheCommentsInAnInclude) {
  write("lock.json", R"({"hf://o/r@main": {"commit": ")" + first +
                         "\", \"include\": [\n  // Needed.\n  \"a.*\"\n]}}");
  ASSERT_EQ(run_job({"--lock", "lock.json"}, fetch("a.txt") + fetch("b.txt")).out, "aa");
  EXPECT_TRUE(contains(read("lock.json"), "[\n  // Needed.\n  \"a.*\",\n  \"b.txt\"\n]"));
}

TEST_F(HubJobs, AHubThatNamesNoCommitIsReported) {
  origin.on(branch, reply(404));
  origin.on("/o/r/resolve/main/a.txt", file("a"));
  EXPECT_TRUE(
      exited(run_job({}, fetch("a.txt")), 0, "warning: hf://o/r@main: the Hub answered 404"));
}

TEST_F(HubJobs, ASyncedSnapshotAnswersFromItsListingOffline) {
  ASSERT_TRUE(exited(cli({"add", "hf://o/r@main", "--include", "a.txt", "--map", "map.json"}), 0));
  const Words offline = {"--map", "map.json", "--strict", "--offline"};
  const Outcome job = run_job(offline, R"(api=$HF_ENDPOINT/api/models/o/r
      curl -sSI "$HF_ENDPOINT/o/r/resolve/main/absent.json" >file
      curl -sSi "$api/tree/main/absent" >folder
      curl -fsS "$api/tree/main/onnx" >shallow
      curl -fsS "$api/tree/main/onnx?recursive=True&expand=False" >deep
      curl -fsS "$api/paths-info/main" -d 'paths=onnx%2Fc.txt&paths=absent&expand=false' >info)");
  ASSERT_TRUE(exited(job, 0));
  for (const char* name : {"file", "folder"}) {
    EXPECT_TRUE(contains(read(name), " 404") && contains(read(name), "EntryNotFound") &&
                contains(read(name), first));
  }
  const auto paths_in = [&](const char* name) {
    Words paths;
    for (const Json& entry : Json::parse(read(name))) paths.push_back(entry["path"]);
    return paths;
  };
  EXPECT_EQ(paths_in("shallow"), (Words{"onnx/c.txt", "onnx/deep"}));
  EXPECT_EQ(paths_in("deep"), (Words{"onnx/c.txt", "onnx/deep", "onnx/deep/d.txt"}));
  EXPECT_EQ(paths_in("info"), Words{"onnx/c.txt"});
  // It exists, so it must not be called absent.
  const std::string line = "https://huggingface.co/o/r/resolve/" + first + "/b.txt";
  const Outcome lacking = run_job(offline, R"(curl -sSI "$HF_ENDPOINT/o/r/resolve/main/b.txt")");
  EXPECT_TRUE(exited(lacking, 1, "modelmirror add " + line + " --map map.json"));
  EXPECT_TRUE(contains(lacking.out, " 504"));
  ASSERT_TRUE(exited(cli({"add", line, "--map", "map.json"}), 0));
  EXPECT_EQ(run_job(offline, fetch("b.txt")).out, "a");
}

TEST_F(HubJobs, AParentKnowsWhatJobsUseEvenFromTheirOwnCaches) {
  origin.on(path, file(model));
  Json map = map_with_mapping(url, {{"sha256", hash}});
  map["mappings"]["hf://o/r@main"] = {{"commit", first}};
  write("map.json", map.dump());
  data_dir = "job";
  const std::string script = fetch("a.txt") + "curl -fsS -o got " + url;
  ASSERT_TRUE(exited(run_job({"--map", "map.json"}, script), 0));

  map["mappings"]["http://zoo.test/idle.weights"] = Json::object();
  mirror.start_with(map, {"--client-token", "a-token-for-clients"});
  const std::string parent = mirror.url() + "/t/a-token-for-clients";
  ASSERT_TRUE(exited(run_job({"--map", "map.json", "--job", "pr-13", "--parent", parent}, script),
                     0, "2 hits"));
  const Json unused = mirror.list("/mappings?unused=true");
  ASSERT_EQ(unused.size(), 1U);
  EXPECT_EQ(unused[0]["url"], "http://zoo.test/idle.weights");
  EXPECT_EQ(mirror.list("/traffic", url)[0]["job"], "pr-13");
  origin.on("/new.weights", file(other_model));
  ASSERT_TRUE(exited(run_job({"--job", "pr 14", "--parent", parent},
                             "curl -fsS -o got $MODELMIRROR_SERVER/http/zoo.test/new.weights"),
                     0));
  ASSERT_TRUE(mirror.lists("/traffic", "http://zoo.test/new.weights"));
  EXPECT_EQ(mirror.list("/traffic", "http://zoo.test/new.weights")[0]["job"], "pr 14");
  EXPECT_TRUE(has_status(mirror.ask({"POST", "/usage", {}, "[]"}), 403));
  EXPECT_TRUE(has_status(mirror.ask({"POST", "/t/a-token-for-clients/usage", {}, "[[1]]"}), 400));
}

}  // namespace
}  // namespace mm::test
