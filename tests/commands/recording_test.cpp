// `run --lock` and `lock` only ever add to a map, and add only what can be trusted.

#include <csignal>
#include <filesystem>

#include "tests/commands/commands.h"

namespace mm::test {
namespace {

class Recording : public Commands {
 protected:
  Outcome record(const std::string& script) const {
    return run_job({"--lock", "lock.json", "--retry-window", "1ms"}, script);
  }

  const std::string fetch = "curl -fsS -o got ";
  const std::string other_url = "http://zoo.test/other.weights";
};

TEST_F(Recording, KeepsEveryLineOfTheLockAndObeysIt) {
  const std::string line =
      R"(    ")" + url + R"(": {"sha256": ")" + hash + R"(", "sources": ["{BASE}/copy"]})";
  const std::string start =
      "{\n  \"version\": 1,\n  \"base\": \"http://cdn.test\",\n  \"mappings\": {\n"
      "    // Unused.\n    \"http://cdn.test/unused\": {},\n";
  write("lock.json", start + line + "\n  }\n}\n");
  origin.on("/copy", file(model));
  origin.on("/other.weights", file(other_model));
  ASSERT_TRUE(exited(record(fetch + other_url + "; " + fetch + url), 0, "pins 2 files (1 new)"));
  EXPECT_TRUE(read("got") == model);
  const std::string lock = read("lock.json");
  EXPECT_TRUE(lock.starts_with(start) && contains(lock, line) && contains(lock, other_hash))
      << lock;
}

TEST_F(Recording, NeverMovesAPin) {
  const std::string before = map_with_mapping(url, {{"sha256", hash}}).dump();
  write("lock.json", before);
  origin.on(path, file(other_model));
  EXPECT_TRUE(exited(record(fetch + url + " || true"), 1, "accept " + url + " --map lock.json"));
  write("map.json", map_with_mapping(url, {{"sha256", other_hash}}).dump());
  EXPECT_TRUE(exited(run_job({"--map", "map.json", "--lock", "lock.json"}, fetch + url), 2, hash));

  mirror.start();
  ASSERT_TRUE(delivered(mirror.get(url), other_model));
  ASSERT_TRUE(mirror.lists("/traffic", url));
  EXPECT_TRUE(exited(cli({"lock", "-o", "lock.json"}), 1, "accept"));
  EXPECT_EQ(read("lock.json"), before);
}

TEST_F(Recording, PinsALearnedHashOnlyWhileASourceHasIt) {
  origin.on(path, file(model));
  write("lock.json", map_with_mapping(url).dump());
  ASSERT_TRUE(exited(run_job({"--map", "lock.json"}, fetch + url), 0));
  origin.on(path, file(other_model));
  EXPECT_TRUE(exited(record(fetch + url), 0, "is not pinned"));
  EXPECT_EQ(mappings_in("lock.json")[url], Json::object());
  origin.on(path, file(model));
  EXPECT_TRUE(exited(record(fetch + url), 0));
  EXPECT_EQ(mappings_in("lock.json")[url]["sha256"], hash);
}

TEST_F(Recording, RefusesAFileThatIsNoMapBeforeTheJobStarts) {
  write("lock.json", "<<<<<<< ours\n");
  EXPECT_TRUE(exited(record("touch ran"), 2, "lock.json"));
  EXPECT_FALSE(exists("ran"));
  EXPECT_EQ(read("lock.json"), "<<<<<<< ours\n");
}

TEST_F(Recording, NoFailedDownloadBecomesAPassRule) {
  origin.on("/down", reply(503));
  origin.on("/cut.weights", [](Exchange& exchange) {
    exchange.head(200, {{"Content-Length", "3000000"}}).send("start").hang_up();
  });
  const Outcome job =
      record(R"(for name in gone gone.weights down cut.weights 'gone.bin?token=s3cr3t'; do
      curl -sS -o got "http://zoo.test/$name" || true; done
      curl -sSI http://zoo.test/cut.weights; curl -sS http://zoo.test/simple/absent/)");
  ASSERT_TRUE(exited(job, 1, "http://zoo.test/cut.weights: it is not locked"));
  EXPECT_TRUE(contains(job.err, "http://zoo.test/down: it is not locked"));
  EXPECT_FALSE(contains(job.err, "s3cr3t"));
  const Json lock = Json::parse(read("lock.json"));
  EXPECT_EQ(lock["mappings"], Json::object());
  EXPECT_EQ(lock["rules"], Json::array());
  EXPECT_EQ(lock["replies"]["GET http://zoo.test/gone.weights"]["status"], 404);
}

TEST_F(Recording, AMappedUrlWithASecretIsPinnedOnlyWhereTheUserWroteIt) {
  origin.on(path, file(model));
  write("map.json", map_with_mapping(url + "?token=s3cr3t", {{"sha256", hash}}).dump());
  const std::string script = "curl -fsS -o got '" + url + "?token=s3cr3t'; " + fetch +
                             "http://zoo.test/resnet.weights; " + fetch +
                             "$MODELMIRROR_SERVER/sha256/" + hash;
  ASSERT_TRUE(exited(run_job({"--map", "map.json", "--lock", "lock.json"}, script), 0));
  EXPECT_FALSE(contains(read("lock.json"), "s3cr3t"));

  write("lock.json", map_with_mapping(url + "?token=s3cr3t").dump());
  ASSERT_TRUE(exited(record("curl -fsS -o got '" + url + "?token=s3cr3t'"), 0));
  EXPECT_EQ(mappings_in("lock.json")[url + "?token=s3cr3t"]["sha256"], hash);
}

TEST_F(Recording, GivesClientsEmptyCachesAndTheirLogins) {
  const std::filesystem::path home = mirror.scratch().path();
  for (const char* folder :
       {".cache/huggingface/hub", ".cache/torch/hub/checkpoints", ".keras/models",
        ".cache/scikit-image", ".cache/pypoetry", ".tvm_test_data/a", "own-hub/a"}) {
    std::filesystem::create_directories(home / folder);
  }
  write(".cache/huggingface/token", "login ");
  write(".cache/torch/hub/trusted_list", "trust ");
  write(".keras/keras.json", "settings");
  variables = {"HF_HUB_CACHE=" + (home / "own-hub").string()};
  const Outcome job = record(R"(
      cat "$HF_HOME/token" "$TORCH_HOME/hub/trusted_list" "$KERAS_HOME/keras.json"
      test -d "$XDG_CACHE_HOME/pypoetry"
      for warm in "$HF_HOME/hub" "$HF_HUB_CACHE/a" "$TORCH_HOME/hub/checkpoints" "$KERAS_HOME/models" \
          "$XDG_CACHE_HOME/scikit-image" "${TEST_DATA_ROOT_PATH:?}/a"; do test ! -e "$warm"; done)");
  EXPECT_TRUE(exited(job, 0, "login trust settings"));
  EXPECT_EQ(read(".cache/huggingface/token"), "login ");
  EXPECT_TRUE(exists(".cache/pypoetry"));
}

TEST_F(Recording, StopsOnASignalWhileItWaitsForAFill) {
  const Gate rest;
  origin.on(path, file(weights(4 * mib), {.pause = FileOptions::Pause{3 * mib, rest}}));
  Process job(command({"run", "--lock", "lock.json", "--stall-timeout", "1h", "--", "sh", "-c",
                       "curl -fsS -r 0-7 -o got " + url + "; echo $$"}));
  ASSERT_TRUE(eventually([&] { return contains(job.out(), "\n"); }));
  ASSERT_TRUE(eventually([&] { return ::kill(std::stoi(job.out()), 0) != 0; }));
  job.signal(SIGTERM);
  EXPECT_TRUE(exited(job.wait(), 128 + SIGTERM));
  EXPECT_FALSE(exists("lock.json"));
}

}  // namespace
}  // namespace mm::test
