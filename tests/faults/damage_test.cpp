#include "tests/faults/faults.h"

namespace mm::test {
namespace {

using Damage = Stocked;

TEST_F(Damage, IsNoticedOnTheRequestQuarantinedAndFetchedAgain) {
  mirror.start();
  store({0, 1, 2, 3, 0, 1, 2, 3});
  fs::remove(blob_of(0));
  fs::resize_file(blob_of(1), 1000);
  fs::resize_file(blob_of(2), 200 * kib);
  flip_a_bit(blob_of(3));
  fs::last_write_time(blob_of(3), fs::file_time_type::clock::now() + 1s);

  store({0, 1, 2, 3});
  for (const unsigned number : {0, 1, 2, 3}) {
    EXPECT_TRUE(contents_of(blob_of(number)) == content_of(number)) << number;
    EXPECT_EQ(mirror.list("/events", url_of(number)).at(0).at("kind"), "damaged") << number;
  }
  EXPECT_EQ(files_in(mirror.data_dir() / "damaged"), 3U);
}

TEST_F(Damage, IsNoticedInAFileThatIsServedFromMemory) {
  const std::string small = weights(kib);
  origin.on(path, file(small));
  mirror.start_with(map_with_mapping(url));
  for (int round = 0; round < 2; ++round) ASSERT_TRUE(delivered(mirror.get(url), small));
  fs::remove(mirror.blob_path(small));

  EXPECT_TRUE(eventually(
      [&] { return delivered(mirror.get(url), small) && fs::exists(mirror.blob_path(small)); }));
}

TEST_F(Damage, IsAVisibleFailureWhenUpstreamHasGoneOrChanged) {
  mirror.start_with(map_keeping(0), {"--retry-window", "100ms"});
  store({0});
  fs::resize_file(blob_of(0), 1000);

  origin.on(path_of(0), file(content_of(1)));
  EXPECT_TRUE(failed_visibly(mirror.get(url_of(0))));
  origin.go_down();
  EXPECT_TRUE(failed_visibly(mirror.get(url_of(0))));
  EXPECT_TRUE(failed_visibly(mirror.get("/sha256/" + sha256_hex(content_of(0)))));
}

TEST_F(Damage, AFileThatShrinksUnderAReaderIsFinishedFromANewCopy) {
  const std::string large = weights(24 * mib);
  origin.on(path, file(large));
  mirror.start();
  ASSERT_TRUE(delivered(mirror.get(url), large));
  ASSERT_TRUE(mirror.stores(url));

  Connection reader = mirror.begin(url);
  ASSERT_EQ(reader.read_body(kib).status, 200);
  fs::resize_file(mirror.blob_path(large), 20 * mib);
  EXPECT_TRUE(delivered(reader.finish(), large));
}

TEST_F(Damage, TheScrubFindsAFlippedBit) {
  mirror.start({"--scrub-interval", "100ms"});
  store({0, 1, 0});
  flip_a_bit(blob_of(0));

  ASSERT_TRUE(mirror.lists("/events", url_of(0)));
  store({0, 1});
  EXPECT_EQ(origin.requests(path_of(0)).size(), 2U);
  EXPECT_EQ(origin.requests(path_of(1)).size(), 1U);
}

TEST_F(Damage, TheScrubKeepsToItsRateAndDoesNotDelayAStop) {
  mirror.start();
  store({0});
  mirror.stop();
  flip_a_bit(blob_of(0));

  mirror.start({"--scrub-interval", "1ms", "--scrub-rate", "1K"});
  store({1});
  mirror.stop();
  EXPECT_TRUE(has(0));
}

using Verify = Stocked;

TEST_F(Verify, PassesASoundStore) {
  mirror.start();
  store({0, 1});

  const Outcome checked = command({"verify"});
  EXPECT_EQ(checked.exit_code, 0) << checked;
  EXPECT_TRUE(contains(checked.out, "2 file(s), 200 KiB: all sound"));
}

TEST_F(Verify, NamesEachDamagedFileAndMovesNone) {
  mirror.start();
  store({0, 1, 2, 3});
  mirror.stop();
  flip_a_bit(blob_of(0));
  fs::resize_file(blob_of(1), 10);
  fs::remove(blob_of(2));

  for (int run = 0; run < 2; ++run) {
    const Outcome checked = command({"verify"});
    EXPECT_EQ(checked.exit_code, 1) << checked;
    EXPECT_TRUE(contains(checked.out, sha256_hex(content_of(0)) + "  wrong_hash\n  " + url_of(0)));
    EXPECT_TRUE(contains(checked.out, sha256_hex(content_of(1)) + "  wrong_size"));
    EXPECT_TRUE(contains(checked.out, sha256_hex(content_of(2)) + "  missing"));
    EXPECT_FALSE(contains(checked.out, url_of(3)));
  }
  EXPECT_TRUE(has(0) && has(1));
}

TEST_F(Verify, WhatItHasFoundIsNeverServedAgain) {
  mirror.start();
  store({0, 0});
  flip_a_bit(blob_of(0));

  EXPECT_EQ(command({"verify"}).exit_code, 1);
  EXPECT_TRUE(delivered(mirror.get(url_of(0)), content_of(0)));
}

TEST_F(Verify, RepairFetchesTheFilesAgain) {
  mirror.start_with(map_keeping(0));
  store({0, 1, 2});
  flip_a_bit(blob_of(0));
  flip_a_bit(blob_of(1));
  fs::remove(blob_of(2));

  const Outcome repaired = command({"verify", "--repair", "--json"});
  EXPECT_EQ(repaired.exit_code, 0) << repaired;
  EXPECT_EQ(Json::parse(repaired.out).at("items").size(), 3U);
  EXPECT_EQ(command({"verify"}).exit_code, 0);
  origin.go_down();
  store({0, 1, 2});
}

TEST_F(Verify, AMappedFileThatCannotBeRepairedStaysOnTheList) {
  mirror.start_with(map_keeping(0));
  store({0, 1});
  mirror.stop();
  flip_a_bit(blob_of(0));
  flip_a_bit(blob_of(1));

  const Outcome repaired = command({"verify", "--repair"});
  EXPECT_EQ(repaired.exit_code, 1) << repaired;
  EXPECT_TRUE(contains(repaired.out, sha256_hex(content_of(0)) + "  wrong_hash, lost"));
  EXPECT_TRUE(contains(repaired.out, sha256_hex(content_of(1)) + "  wrong_hash, dropped"));
  const Outcome again = command({"verify"});
  EXPECT_TRUE(contains(again.out, url_of(0)));
  EXPECT_FALSE(contains(again.out, url_of(1)));
  EXPECT_EQ(files_in(mirror.data_dir() / "damaged"), 2U);
}

TEST_F(Verify, AFolderThatIsNotThereIsNotSound) {
  for (const Words& words : {Words{"verify"}, Words{"gc"}, Words{"backup", "copy.sqlite"}}) {
    const Outcome refused = command(words);
    EXPECT_NE(refused.exit_code, 0);
    EXPECT_TRUE(contains(refused.err, "is not a data folder"));
  }
  EXPECT_FALSE(fs::exists(mirror.data_dir()));
}

using Gc = Stocked;

TEST_F(Gc, ADryRunListsWhatTheRealOneRemoves) {
  mirror.start_with(map_keeping(0));
  store({0, 1, 2, 3});
  mirror.stop();

  const Outcome planned = command({"gc", "--max-size", "250K", "--dry-run", "--json"});
  EXPECT_EQ(files_in(mirror.data_dir() / "blobs"), 4U);
  const Outcome done = command({"gc", "--max-size", "250K", "--json"});
  EXPECT_EQ(Json::parse(planned.out).at("items"), Json::parse(done.out).at("items"));
  EXPECT_EQ(Json::parse(done.out).at("bytes"), 200 * kib);
  EXPECT_TRUE(has(0) && has(3));
  EXPECT_FALSE(has(1) || has(2));
}

TEST_F(Gc, ADryRunLeavesTheStoreAloneEvenUnderItsFloor) {
  mirror.start();
  store({0});
  mirror.stop();

  EXPECT_TRUE(contains(command({"gc", "--dry-run", "--min-free", "1000T"}).out, url_of(0)));
  EXPECT_TRUE(has(0));
}

TEST_F(Gc, SparesMappedFilesWhetherOrNotTheServerRuns) {
  mirror.start_with(map_keeping(0));
  store({0, 1});

  EXPECT_TRUE(contains(command({"gc", "--max-size", "1"}).out, "Removed 1 file(s), 100 KiB"));
  mirror.stop();
  EXPECT_TRUE(contains(command({"gc", "--max-size", "1"}).out, "Removed 0 file(s)"));
  EXPECT_TRUE(has(0));
}

TEST_F(Gc, RemovesADamagedCopyOnlyOnceItIsReplaced) {
  mirror.start();
  store({0});
  fs::resize_file(blob_of(0), 1000);
  origin.on(path_of(0), reply(404));
  ASSERT_TRUE(has_status(mirror.get(url_of(0)), 404));

  EXPECT_TRUE(contains(command({"gc"}).err, "kept 1 file(s)"));
  origin.on(path_of(0), file(content_of(0)));
  store({0});
  EXPECT_TRUE(contains(command({"gc"}).out, "damaged"));
  EXPECT_EQ(files_in(mirror.data_dir() / "damaged"), 0U);
}

}  // namespace
}  // namespace mm::test
