// Jobs with different maps on one data folder.

#include "tests/commands/commands.h"

namespace mm::test {
namespace {

class TwoMaps : public Commands {
 protected:
  void SetUp() override {
    origin.on(path, file(model));
    origin.on("/branch", file(other_model));
    write("mapped.json", map_with_mapping(url).dump());
    write("cached.json", map_with_rules({rule("http://zoo.test/**", "mirror")}).dump());
  }

  // The hash of what a job with that map gets.
  std::string fetched_with(const std::string& map, const Words& flags = {}) {
    Words all = {"--map", map};
    all.insert(all.end(), flags.begin(), flags.end());
    EXPECT_TRUE(exited(run_job(all, "curl -fsS -o got " + url), 0)) << map;
    return sha256_hex(read("got"));
  }

  const std::string elsewhere = "http://cdn.test/branch";
};

class BranchMaps : public TwoMaps, public testing::WithParamInterface<int> {
 protected:
  void SetUp() override {
    TwoMaps::SetUp();
    const std::array maps = {
        map_with_mapping(url, {{"sha256", other_hash}, {"sources", {elsewhere}}}),
        map_with_mapping(url, {{"sources", {elsewhere}}}),
        map_with_rules({rule("http://zoo.test/**", "mirror", {{"sources", {elsewhere}}})})};
    write("branch.json", maps.at(GetParam()).dump());
  }
};

TEST_P(BranchMaps, DoNotDecideWhatLaterJobsGet) {
  EXPECT_EQ(fetched_with("branch.json"), other_hash);
  EXPECT_EQ(fetched_with("cached.json"), hash);
  EXPECT_EQ(fetched_with("mapped.json"), hash);
}

TEST_P(BranchMaps, TakeNothingFromEarlierJobs) {
  EXPECT_EQ(fetched_with("mapped.json"), hash);
  EXPECT_EQ(fetched_with("branch.json"), other_hash);

  EXPECT_EQ(fetched_with("mapped.json", {"--offline"}), hash);
  EXPECT_EQ(fetched_with("cached.json", {"--offline"}), hash);
  EXPECT_EQ(fetched_with("branch.json", {"--offline"}), other_hash);
}

TEST_P(BranchMaps, AreKeptApartByCommandsToo) {
  EXPECT_TRUE(exited(cli({"sync", "--map", "branch.json"}), 0));
  EXPECT_TRUE(exited(cli({"map", "pin", "--map", "mapped.json"}), 0));
  EXPECT_EQ(mappings_in("mapped.json")[url]["sha256"], hash);
}

INSTANTIATE_TEST_SUITE_P(Jobs, BranchMaps, testing::Range(0, 3));

TEST_F(TwoMaps, AnIgnoredQueryDoesNotGiveItsFileToThePlainUrl) {
  origin.on(path + "?raw=true", file(other_model));
  write("branch.json",
        map_with_rules({rule("http://zoo.test/**", "mirror", {{"ignore_query", {"raw"}}})}).dump());
  ASSERT_TRUE(
      exited(run_job({"--map", "branch.json"}, "curl -fsS -o got " + url + "?raw=true"), 0));

  EXPECT_EQ(fetched_with("cached.json"), hash);
}

TEST_F(TwoMaps, ASecondSourceKeepsTheFirstHash) {
  write("branch.json", map_with_mapping(url, {{"sources", {elsewhere}}}).dump());
  ASSERT_EQ(fetched_with("branch.json"), other_hash);
  write("branch.json", map_with_mapping(url, {{"sources", {url, elsewhere}}}).dump());

  EXPECT_EQ(fetched_with("branch.json", {"--offline"}), other_hash);
}

TEST_F(TwoMaps, AServerHasWhatACommandHasFetchedForItsMap) {
  const Json map = map_with_mapping(url, {{"sources", {elsewhere}}});
  write("branch.json", map.dump());
  ASSERT_TRUE(exited(cli({"sync", "--map", "branch.json"}), 0));
  mirror.start_with(map, {"--offline"});

  EXPECT_TRUE(delivered(mirror.get(url), other_model));
}

TEST_F(TwoMaps, AServersPinIsNotAJobsCacheEntry) {
  mirror.start_with(map_with_mapping(url, {{"sha256", other_hash}, {"sources", {elsewhere}}}));
  ASSERT_TRUE(delivered(mirror.get(url), other_model));
  mirror.stop();

  EXPECT_EQ(fetched_with("cached.json"), hash);
}

using MapHistory = Commands;

TEST_F(MapHistory, HasOneCurrentVersionAfterAnAcceptance) {
  origin.on(path, file(model));
  ASSERT_TRUE(exited(cli({"add", url, "--map", "a.json"}), 0));
  origin.on(path, file(other_model));
  ASSERT_TRUE(exited(cli({"accept", url, "--map", "a.json"}), 0));

  const std::string history = cli({"history", url}).out;
  EXPECT_TRUE(contains(history, "current"));
  EXPECT_EQ(history.find("current"), history.rfind("current"));

  ASSERT_TRUE(exited(cli({"accept", url, "--undo", "--map", "a.json"}), 0));
  const Json versions =
      Json::parse(cli({"history", url, "--map", "a.json", "--json"}).out)["items"];
  ASSERT_EQ(versions.size(), 2U);
  for (const Json& version : versions) EXPECT_EQ(version["current"], version["sha256"] == hash);
}

}  // namespace
}  // namespace mm::test
