#include "tests/commands/commands.h"

namespace mm::test {
namespace {

// A repository behind the real `git http-backend`, with GitHub's raw URLs in front of it.
class Story : public Commands {
 protected:
  void SetUp() override {
    git("init -q -b release/v1 zoo.git");
    write("map.json", "{\n  \"version\": 1,\n  \"base\": \"https://bucket.test\"\n}\n");
    speak_git(true);
  }

  std::string git(const std::string& words) const {
    const Outcome done =
        run({.words = {"sh", "-c", "git -c user.name=T -c user.email=t@zoo.test " + words},
             .home = mirror.scratch().path()});
    EXPECT_TRUE(exited(done, 0));
    return done.out.substr(0, done.out.find('\n'));
  }

  // Returns the file's URL at that commit. Without content, the file is removed.
  std::string commit(const std::optional<std::string>& content) {
    write("zoo.git/m.weights", content.value_or(""));
    git(content ? "-C zoo.git add m.weights" : "-C zoo.git rm -qf --ignore-unmatch m.weights");
    git("-C zoo.git commit -q --allow-empty -m change");
    const std::string at_commit = "/o/zoo/raw/" + git("-C zoo.git rev-parse HEAD") + "/m.weights";
    for (const std::string& target : {at_commit, branch_path})
      origin.on(target, content ? file(*content) : reply(404));
    return "https://github.com" + at_commit;
  }

  void speak_git(bool in_version_2) {
    for (const std::string route : {"/git-upload-pack", "/info/refs"}) {
      origin.on("/o/zoo.git" + route, [=, home = mirror.scratch().path()](Exchange& exchange) {
        const Request& request = exchange.request();
        const std::string answer =
            run({.words = {"git", "http-backend"},
                 .home = home,
                 .environment = {"GIT_PROJECT_ROOT=" + home.string(), "GIT_HTTP_EXPORT_ALL=1",
                                 "PATH_INFO=/zoo.git" + route,
                                 "QUERY_STRING=service=git-upload-pack",
                                 "REQUEST_METHOD=" + request.method,
                                 "CONTENT_TYPE=" + request.headers["Content-Type"],
                                 "HTTP_GIT_PROTOCOL=" +
                                     (in_version_2 ? request.headers["Git-Protocol"] : "")},
                 .input = request.body})
                .out;
        exchange.reply(200, answer.substr(answer.find("\r\n\r\n") + 4));
      });
    }
  }

  Outcome strict_job(const std::string& address) const {
    return run_job({"--map", "map.json", "--strict"}, "curl -fsS -o got " + address);
  }

  const std::string branch_path = "/o/zoo/raw/release/v1/m.weights";
  const std::string branch_url = "https://github.com" + branch_path;
};

TEST_F(Story, ADeadLinkIsMendedByOneCommandAStep) {
  const std::string good = commit(model);
  ASSERT_TRUE(exited(cli({"add", branch_url, "--map", "map.json"}), 0, hash));
  const std::string renamed = commit(other_model);
  commit(std::nullopt);
  commit(std::nullopt);

  // The link has died. That is reported, and jobs do not notice.
  EXPECT_TRUE(exited(cli({"drift", "--map", "map.json"}), 1, "gone"));
  EXPECT_TRUE(exited(strict_job(branch_url), 0));

  // Neither a stray /m/ nor the file of another commit gets into the map.
  origin.on("/2022/m.weights", file(model));
  const std::string before = read("map.json");
  EXPECT_TRUE(
      exited(cli({"add", branch_url, "--source", "{BASE}/m/2022/m.weights", "--map", "map.json"}),
             1, "404"));
  const std::string wrong_commit = renamed.substr(renamed.find("/raw/") + 5, 40);
  EXPECT_TRUE(exited(cli({"add", branch_url, "--commit", wrong_commit, "--map", "map.json"}), 1,
                     other_hash));
  EXPECT_EQ(read("map.json"), before);

  // The commit that has the stored bytes is found, and both URLs work on a new machine.
  EXPECT_TRUE(exited(cli({"map", "pin", "map.json"}), 0, good));
  EXPECT_EQ(mappings_in("map.json")[branch_url]["sources"], Json({good}));
  data_dir = "elsewhere";
  EXPECT_TRUE(exited(cli({"map", "check", "map.json", "--fetch", "--strict"}), 0));
  for (const std::string& address : {branch_url, good}) {
    EXPECT_TRUE(exited(strict_job(address), 0));
    EXPECT_TRUE(read("got") == model);
  }

  // Once it is acknowledged, the dead link fails no machine's check.
  EXPECT_TRUE(exited(cli({"drift", branch_url, "--acknowledge", "--map", "map.json"}), 0));
  data_dir = "a third";
  EXPECT_TRUE(exited(cli({"drift", "--map", "map.json"}), 0, "acknowledged"));
}

TEST_F(Story, PinsALiveBranchInEitherProtocolAndOutlivesItsNextCommit) {
  const std::string pinned = commit(model);
  git("-C zoo.git branch release/v1-old");
  for (const bool in_version_2 : {true, false}) {
    speak_git(in_version_2);
    const std::string map = in_version_2 ? "map.json" : "other.json";
    EXPECT_EQ(json({"add", branch_url, "--pin-commit", "--map", map})["sources"], Json({pinned}));
  }
  commit(other_model);
  data_dir = "elsewhere";
  EXPECT_TRUE(exited(strict_job(branch_url), 0));
  EXPECT_TRUE(read("got") == model);
}

TEST_F(Story, TakesTheCommitOfAnAnnotatedTag) {
  const std::string pinned = commit(model);
  git("-C zoo.git tag -a -m release v2");
  commit(other_model);
  origin.on("/o/zoo/raw/refs/tags/v2/m.weights", file(model));
  EXPECT_EQ(json({"add", "https://github.com/o/zoo/raw/refs/tags/v2/m.weights",
                  "--pin-commit"})["sources"],
            Json({pinned}));
}

TEST_F(Story, RefusesACommitWhenThereIsNothingToCompareItWith) {
  commit(model);
  commit(std::nullopt);
  EXPECT_TRUE(exited(cli({"add", branch_url, "--pin-commit"}), 1, "no copy is stored"));
  write("saved", model);
  EXPECT_EQ(json({"add", branch_url, "--pin-commit", "--file", "saved"})["sha256"], hash);
  EXPECT_TRUE(exited(cli({"add", url, "--pin-commit"}), 2, "GitHub"));
}

}  // namespace
}  // namespace mm::test
