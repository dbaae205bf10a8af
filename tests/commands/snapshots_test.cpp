#include "tests/commands/commands.h"

namespace mm::test {
namespace {

class Snapshots : public Commands {
 protected:
  void SetUp() override {
    variables = {"MODELMIRROR_HF_UPSTREAM=http://hub.test"};
    publish(first, model);
  }

  void publish(const std::string& commit, const std::string& content) {
    for (const std::string& revision : {commit, std::string("main")}) {
      origin.on("/api/models/o/r/revision/" + revision,
                reply(200, Json({{"id", "o/r"}, {"sha", commit}}).dump()));
    }
    Json tree = Json::array();
    for (const std::string leaf : {"w.weights", "unused.weights"}) {
      tree.push_back({{"type", "file"}, {"path", leaf}, {"size", content.size()}, {"oid", commit}});
      const Headers headers = {{"X-Repo-Commit", commit},
                               {"X-Linked-ETag", '"' + sha256_hex(content) + '"'}};
      origin.on(std::string("/o/r/resolve/").append(commit).append("/").append(leaf),
                file(content, {.headers = headers}));
    }
    origin.on("/api/models/o/r/tree/" + commit, reply(200, tree.dump()));
  }

  // What a job gets for main.
  std::string main_under(const Words& flags) const {
    const Outcome job = run_job(flags, R"(curl -fsS "$HF_ENDPOINT/api/models/o/r/revision/main" >&2
                                          curl -fsS "$HF_ENDPOINT/o/r/resolve/main/w.weights")");
    EXPECT_TRUE(exited(job, 0));
    return sha256_hex(job.out);
  }

  const std::string name = "hf://o/r@main";
  const std::string first = std::string(40, 'a');
  const std::string second = std::string(40, 'b');
};

TEST_F(Snapshots, HoldABranchToItsCommitUntilTheNextIsAccepted) {
  EXPECT_EQ(json({"add", name, "--include", "w.*"})["commit"], first);
  EXPECT_TRUE(origin.requests("/o/r/resolve/" + first + "/unused.weights").empty());
  EXPECT_EQ(json({"ls", "hf://"})["items"][0]["state"], "stored");
  publish(second, other_model);
  EXPECT_TRUE(exited(cli({"drift"}), 1, second));
  EXPECT_EQ(
      json({"explain", "https://huggingface.co/o/r/resolve/main/w.weights"})["by_proxy"]["sha256"],
      hash);
  EXPECT_EQ(main_under({"--strict", "--offline"}), hash);
  EXPECT_TRUE(exited(cli({"accept", name}), 0, second));
  EXPECT_EQ(main_under({"--strict", "--offline"}), other_hash);
  EXPECT_TRUE(exited(cli({"accept", name, "--undo"}), 0));
  EXPECT_EQ(main_under({"--strict", "--offline"}), hash);
  EXPECT_TRUE(exited(cli({"rm", name}), 0));
}

TEST_F(Snapshots, AreRecordedInALockAndCarriedInABundle) {
  EXPECT_EQ(main_under({"--lock", "lock.json"}), hash);
  EXPECT_EQ(mappings_in("lock.json")[name], Json({{"commit", first}, {"include", {"w.weights"}}}));
  publish(second, other_model);
  EXPECT_TRUE(exited(cli({"map", "check", "lock.json", "--fetch", "--strict"}), 0));
  EXPECT_TRUE(exited(cli({"bundle", "export", "all.tar", "--map", "lock.json"}), 0));
  origin.go_down();
  data_dir = "island";
  EXPECT_TRUE(exited(cli({"bundle", "import", "all.tar", "--map", "new.json"}), 0));
  EXPECT_EQ(main_under({"--map", "new.json", "--strict", "--offline"}), hash);
}

}  // namespace
}  // namespace mm::test
