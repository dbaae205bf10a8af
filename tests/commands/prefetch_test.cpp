// `run` fetches files of its map before the job asks for them.

#include "tests/commands/commands.h"

namespace mm::test {
namespace {

class Prefetch : public Commands {
 protected:
  void pin(const std::string& name, const std::string& content, const Script& script,
           bool has_size = true) {
    origin.on("/" + name, script);
    Json& mapping = map["mappings"]["http://zoo.test/" + name];
    mapping["sha256"] = sha256_hex(content);
    if (has_size) mapping["size"] = content.size();
  }

  // The job's first request waits until `is_ready`.
  Outcome run_once(const std::function<bool()>& is_ready, const std::string& script,
                   Words flags = {}) {
    origin.on("/ready",
              [is_ready](Exchange& exchange) { exchange.reply(eventually(is_ready) ? 200 : 500); });
    write("map.json", map.dump());
    flags.insert(flags.end(), {"--map", "map.json"});
    return run_job(flags, "set -e; curl -fsS http://zoo.test/ready; " + script);
  }

  [[nodiscard]] std::function<bool()> was_asked_for(const std::string& name) const {
    return [this, name] { return !origin.requests("/" + name).empty(); };
  }

  Json map = empty_map();
  const std::string small = weights(5000, 3);
};

TEST_F(Prefetch, FetchesSmallPinnedFilesOnceAndCountsThemAsMisses) {
  pin("a.bin", small, file(small));

  const Outcome job =
      run_once(was_asked_for("a.bin"), "curl -fsS -o got http://zoo.test/a.bin", {"--json"});
  ASSERT_TRUE(exited(job, 0));
  EXPECT_EQ(read("got"), small);
  EXPECT_EQ(origin.requests("/a.bin").size(), 1U);
  EXPECT_TRUE(contains(job.err, "0 hits"));
}

TEST_F(Prefetch, LeavesLargeUnpinnedAndDeniedFilesAlone) {
  const std::string large = weights(30 * mib, 4);
  pin("large.bin", large, file(large));
  pin("large-unsized.bin", large, file(large), false);
  pin("denied.bin", small, file(small));
  pin("signed.bin?token=example", small, file(small));
  map["mappings"]["http://zoo.test/unpinned.bin"] = Json::object();
  map["rules"] = Json::array({rule("http://zoo.test/denied.bin", "deny")});

  ASSERT_TRUE(exited(run_once(was_asked_for("large-unsized.bin"), "true"), 0));
  EXPECT_EQ(origin.requests().size(), 2U);
  EXPECT_FALSE(std::filesystem::exists(mirror.blob_path(large)));
}

TEST_F(Prefetch, AFailureCountsOnlyIfTheJobAsksForThatFile) {
  pin("changed.bin", small, file(weights(5000, 9)));
  pin("flaky.bin", model, in_turn({reply(503), reply(503), file(model)}));

  EXPECT_TRUE(exited(
      run_once(was_asked_for("changed.bin"), "curl -fsS -o got http://zoo.test/flaky.bin"), 0));
  EXPECT_EQ(read("got"), model);
  EXPECT_TRUE(
      exited(run_once(was_asked_for("changed.bin"), "curl -s -o wrong http://zoo.test/changed.bin"),
             1, "the pin is"));
}

TEST_F(Prefetch, StopsWhenTheJobEnds) {
  const Gate never;
  pin("stuck.bin", model, file(model, {.pause = {{1000, never}}}));
  origin.on("/used.bin", file(small));

  EXPECT_TRUE(
      exited(run_once(was_asked_for("stuck.bin"), "curl -fsS -o got http://zoo.test/used.bin",
                      {"--lock", "lock.json", "--stall-timeout", "1h"}),
             0));
  EXPECT_FALSE(mappings_in("lock.json").contains("http://zoo.test/stuck.bin"));
}

}  // namespace
}  // namespace mm::test
