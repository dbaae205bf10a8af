#include <algorithm>
#include <filesystem>

#include "tests/commands/commands.h"

namespace mm::test {
namespace {

namespace fs = std::filesystem;

class PrivateFolder : public Commands {
 protected:
  void SetUp() override { origin.on(path, guarded("Bearer mine", file(model))); }

  [[nodiscard]] fs::path at(const std::string& name) const {
    return mirror.scratch().path() / name;
  }

  Outcome fetch_gated(Words flags = {}) const {
    fs::remove(at("got"));
    flags.insert(flags.end(), {"--map", "url_map.json", "--retry-window", "100ms"});
    return run_job(flags, "curl -fsS -H 'Authorization: Bearer mine' -o got " + secure_url);
  }

  [[nodiscard]] bool has_gated_file_offline() const {
    return fetch_gated({"--offline"}).exit_code == 0 && read("got") == model;
  }

  // The keys, and the files that hold the start of the gated one.
  [[nodiscard]] Words secrets_in(const std::string& folder) const {
    Words found;
    for (const auto& entry : fs::recursive_directory_iterator(at(folder))) {
      const std::string name = entry.path().filename();
      if (name.ends_with(".key") || name.ends_with(".token") ||
          (entry.is_regular_file() &&
           contents_of(entry.path()).starts_with(model.substr(0, 100)))) {
        found.push_back(name);
      }
    }
    return found;
  }

  [[nodiscard]] bool holds_gated_file(const std::string& folder) const {
    return std::ranges::count(secrets_in(folder), hash) != 0;
  }

  // As version 0.1.0 left it after a job and a command: with all in it, and no mark of a server.
  void make_unmarked_folder() {
    mirror.environment.clear();
    mirror.start();
    ASSERT_TRUE(delivered(mirror.get(secure_url, {{"Authorization", "Bearer mine"}}), model));
    ASSERT_TRUE(eventually([&] { return fs::exists(mirror.blob_path(model)); }));
    mirror.stop();
    fs::remove(at("data/server.keys"));
  }
};

TEST_F(PrivateFolder, IsFoundByAJobWithANewHome) {
  variables = {"XDG_STATE_HOME=" + at("first").string()};
  ASSERT_TRUE(exited(fetch_gated(), 0));
  variables = {"XDG_STATE_HOME=" + at("second").string()};
  EXPECT_TRUE(has_gated_file_offline());
  EXPECT_TRUE(secrets_in("data").empty());
}

TEST_F(PrivateFolder, KeepsAGatedFileForTheSameUsersNextJob) {
  ASSERT_TRUE(exited(fetch_gated(), 0));
  variables = {"MODELMIRROR_ADMIN_TOKEN="};
  ASSERT_TRUE(exited(cli({"verify"}), 0, "1 file(s)"));

  EXPECT_EQ(secrets_in("data"), Words());
  fs::rename(at("data"), at("moved"));
  data_dir = "moved";
  EXPECT_TRUE(has_gated_file_offline());
}

TEST_F(PrivateFolder, KeepsAnUnfinishedFileAndASignedOne) {
  origin.on(path, guarded("Bearer mine", in_turn({file(model, {.cuts = {500'000}}), reply(503)})));
  origin.on("/signed.bin", file(model));
  ASSERT_NE(fetch_gated().exit_code, 0);
  ASSERT_TRUE(exited(cli({"add", "http://zoo.test/signed.bin?token=example"}), 0));

  EXPECT_EQ(secrets_in("data"), Words());
  EXPECT_TRUE(exited(cli({"get", "http://zoo.test/signed.bin?token=example", "--offline"}), 0));
}

TEST_F(PrivateFolder, IsOnlyMissedWhereTheDataFolderIsRestoredWithoutIt) {
  ASSERT_TRUE(exited(fetch_gated(), 0));
  fs::remove_all(at(".local"));

  EXPECT_TRUE(exited(cli({"verify"}), 0, "all sound"));
  EXPECT_FALSE(has_gated_file_offline());
  const Outcome again = fetch_gated();
  EXPECT_TRUE(exited(again, 0));
  EXPECT_FALSE(contains(again.err, "missing"));
}

TEST_F(PrivateFolder, IsFoundAPlaceWithoutAHomeOrWithOneInTheDataFolder) {
  write("not-a-folder", "");
  for (const fs::path& home : {fs::path(), at("not-a-folder"), at("data")}) {
    fs::remove_all(at("data"));
    variables = {"HOME=" + home.string()};
    ASSERT_TRUE(exited(fetch_gated(), 0));

    EXPECT_EQ(secrets_in("data"), Words()) << home;
    EXPECT_TRUE(has_gated_file_offline()) << home;
  }
}

TEST_F(PrivateFolder, CountsTowardsTheQuota) {
  ASSERT_TRUE(exited(fetch_gated(), 0));
  ASSERT_TRUE(holds_gated_file(".local"));

  EXPECT_TRUE(exited(cli({"gc", "--max-size", "1K"}), 0, "Removed 1 file(s)"));
  EXPECT_FALSE(holds_gated_file(".local"));
}

TEST_F(PrivateFolder, GivesUpBytesThatTurnOutToBePublicEvenAcrossDisks) {
  const fs::path state = "/dev/shm/" + mirror.scratch().path().filename().string() + "-state";
  variables = {"XDG_STATE_HOME=" + state.string()};
  origin.on("/public.bin", file(model, {.headers = {{"X-Checksum-Sha256", hash}}}));
  EXPECT_TRUE(exited(fetch_gated(), 0));
  EXPECT_FALSE(holds_gated_file("data"));
  EXPECT_TRUE(exited(cli({"add", "http://zoo.test/public.bin"}), 0));
  fs::remove_all(state);

  EXPECT_TRUE(exited(cli({"get", "http://zoo.test/public.bin", "--offline"}), 0));
}

TEST_F(PrivateFolder, OfADeletedDataFolderIsEmptiedByTheNextThatNeedsRoom) {
  for (const char* name : {"deleted", "kept", "third"}) {
    data_dir = name;
    ASSERT_TRUE(exited(fetch_gated(), 0));
    fs::remove_all(at("deleted"));
  }

  EXPECT_EQ(std::ranges::count(secrets_in(".local"), hash), 2);
}

TEST_F(PrivateFolder, HandsAllItHasToALaterServer) {
  ASSERT_TRUE(exited(fetch_gated(), 0));
  origin.on("/signed.bin", file(other_model));
  ASSERT_TRUE(exited(cli({"add", "http://zoo.test/signed.bin?token=example"}), 0));
  ASSERT_TRUE(exited(cli({"ca", "rotate"}), 0));
  ASSERT_TRUE(exited(cli({"env", "--dir", "ca"}), 0));
  ASSERT_EQ(secrets_in("data"), Words());
  mirror.start({"--offline"});

  EXPECT_TRUE(contains(read("ca/ca-bundle.pem"), mirror.get("/ca.pem").body));
  EXPECT_TRUE(delivered(mirror.get("http://zoo.test/signed.bin?token=example"), other_model));
  EXPECT_TRUE(delivered(mirror.get(secure_url, {{"Authorization", "Bearer mine"}}), model));
  EXPECT_TRUE(exists("data/secret.key") && exists("data/ca.key"));
}

TEST_F(PrivateFolder, TakesNoKeyFromAServersFolder) {
  mirror.start();
  mirror.stop();
  const std::string secret = read("data/secret.key");
  const std::string ca = read("data/ca.key");
  ASSERT_TRUE(exited(fetch_gated(), 0));

  EXPECT_EQ(read("data/secret.key"), secret);
  EXPECT_EQ(read("data/ca.key"), ca);
  EXPECT_FALSE(holds_gated_file("data"));
}

TEST_F(PrivateFolder, TakesAllFromAnOlderFolderOnceAJobUsesIt) {
  make_unmarked_folder();
  write("data/fleet.key", "a key that a fleet's node has kept\n");
  const std::string ca = read("data/ca.key");
  ASSERT_TRUE(exited(cli({"ls"}), 0));
  EXPECT_TRUE(exists("data/ca.key"));

  EXPECT_TRUE(has_gated_file_offline());
  EXPECT_EQ(secrets_in("data"), Words());
  mirror.start();
  EXPECT_EQ(read("data/ca.key"), ca);
  EXPECT_TRUE(exists("data/fleet.key"));
}

TEST_F(PrivateFolder, LetsASecondCommandReachTheFirst) {
  const Gate rest;
  origin.on("/slow.bin", file(other_model, {.pause = {{9000, rest}}}));
  variables = {"MODELMIRROR_ADMIN_TOKEN="};
  Process first(command({"add", "http://zoo.test/slow.bin"}));
  ASSERT_TRUE(rest.reached());

  EXPECT_TRUE(exited(cli({"ls"}), 0));
  EXPECT_EQ(secrets_in("data"), Words());
  rest.open();
  EXPECT_TRUE(exited(first.wait(), 0));
}

}  // namespace
}  // namespace mm::test
