#include <sys/resource.h>

#include <thread>

#include "tests/faults/faults.h"

namespace mm::test {
namespace {

using Quota = Stocked;

constexpr const char* relayed = "modelmirror; fwd=miss; stored=?0";

TEST_F(Quota, TheLeastRecentlyUsedEntryGoesFirst) {
  mirror.start({"--max-size", "350K"});
  store({0, 1, 2});
  std::this_thread::sleep_for(2ms);  // Uses are dated to the millisecond.
  store({0, 3});

  EXPECT_TRUE(has(0) && has(2) && has(3));
  EXPECT_FALSE(has(1));
  EXPECT_TRUE(mirror.list("/artifacts", url_of(1)).empty());
  EXPECT_TRUE(delivered(mirror.get(url_of(1)), content_of(1)));
}

TEST_F(Quota, AMappedFileNeverGoes) {
  mirror.start_with(map_keeping(0), {"--max-size", "250K"});
  store({0, 1, 2, 3});

  EXPECT_TRUE(has(0) && has(3));
  EXPECT_EQ(files_in(mirror.data_dir() / "blobs"), 2U);
}

TEST_F(Quota, NorDoPinnedBytesThatCameUnderAnotherUrl) {
  Json map = map_with_rules({rule("http://zoo.test/**", "mirror")});
  map["mappings"]["http://other.test/gone.bin"] = {{"sha256", sha256_hex(content_of(0))}};
  mirror.start_with(map, {"--max-size", "250K"});
  store({0, 1, 2, 3});

  EXPECT_TRUE(delivered(mirror.get("http://other.test/gone.bin"), content_of(0)));
}

TEST_F(Quota, NorDoesOneWhenTheServerIsStartedWithoutItsMap) {
  mirror.start_with(map_keeping(0));
  store({0, 1});
  mirror.map_flags.clear();
  mirror.restart({"--max-size", "1K"});

  ASSERT_TRUE(eventually([&] { return !has(1); }));
  mirror.stop();
  EXPECT_TRUE(has(0));
}

TEST_F(Quota, WhatHasLeftTheMapGoesWhenNothingElseCan) {
  mirror.start_with(map_keeping(0), {"--max-size", "150K"});
  store({0});
  mirror.stop();
  mirror.start_with(map_keeping(1), {"--max-size", "150K"});
  store({1});

  EXPECT_FALSE(has(0));
}

TEST_F(Quota, ACommandWithAnotherMapLeavesThemToGc) {
  mirror.start_with(map_keeping(0));
  store({0});
  mirror.stop();
  const std::string other = mirror.scratch().write("other.json", map_keeping(1).dump());
  Words run = {"run", "--map", other, "--data-dir", mirror.data_dir(), "--max-size", "150K"};
  for (const Words& flags : {mirror.connect_flags, mirror.allow_flags})
    run.insert(run.end(), flags.begin(), flags.end());
  run.insert(run.end(), {"--", "curl", "-fsSo", "/dev/null", url_of(1)});

  ASSERT_EQ(mirror.cli(run).exit_code, 0);
  EXPECT_TRUE(has(0));
  ASSERT_EQ(command({"gc", "--map", other, "--max-size", "1"}).exit_code, 0);
  EXPECT_FALSE(has(0));
}

TEST_F(Quota, AReaderIsNotCutOffByEviction) {
  const std::string large = weights(24 * mib);
  origin.on(path, file(large));
  mirror.start({"--max-size", "24M"});
  ASSERT_TRUE(delivered(mirror.get(url), large));
  ASSERT_TRUE(mirror.stores(url));

  Connection reader = mirror.begin(url);
  ASSERT_EQ(reader.read_body(kib).status, 200);
  store({0});
  EXPECT_FALSE(fs::exists(mirror.blob_path(large)));
  EXPECT_TRUE(delivered(reader.finish(), large));
}

TEST_F(Quota, ARunningFillCounts) {
  const Gate rest;
  origin.on(path, file(model, {.pause = {{9000, rest}}}));
  mirror.start({"--max-size", "1100K"});
  Connection first = mirror.begin(url);
  ASSERT_EQ(first.read_body(kib).status, 200);

  const Reply second = mirror.get(url_of(0));
  EXPECT_TRUE(delivered(second, content_of(0)));
  EXPECT_EQ(second.headers["Cache-Status"], relayed);
  rest.open();
  EXPECT_TRUE(delivered(first.finish(), model));
}

TEST_F(Quota, AnAbandonedFillExpires) {
  origin.on(path, in_turn({cut_short(model, 300'000, {{"ETag", "\"1\""}}), reply(503)}));
  const auto clock = mirror.use_test_clock();
  mirror.start({"--retry-window", "100ms"});
  ASSERT_TRUE(failed_visibly(mirror.get(url)));
  mirror.restart();
  ASSERT_EQ(files_in(mirror.data_dir() / "fills"), 1U);

  clock->skip(2h);
  mirror.restart({"--abandon-after", "1h"});
  EXPECT_TRUE(eventually([&] { return fs::is_empty(mirror.data_dir() / "fills"); }));
}

TEST_F(Quota, AFileThatCannotFitEvictsNothing) {
  origin.on(path, file(model));
  mirror.start({"--max-size", "350K"});
  store({0, 1});

  EXPECT_TRUE(delivered(mirror.get(url), model));
  EXPECT_TRUE(has(0) && has(1));
}

TEST_F(Quota, AFileOfUnknownSizeIsStoredIfItJustFits) {
  origin.on(path, chunked(model));
  mirror.start({"--max-size", "1030K"});

  EXPECT_TRUE(has_status(mirror.admin("POST", "/mappings?wait=true", {{"url", url}}), 201));
}

// The cache is full, with twelve files.
class FullCache : public Stocked {
 protected:
  void SetUp() override {
    Stocked::SetUp();
    mirror.start({"--max-size", "1200K", "--retry-window", "100ms"});
    store({0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11});
  }

  [[nodiscard]] std::size_t files_left() const { return files_in(mirror.data_dir() / "blobs"); }
};

TEST_F(FullCache, LosesOnlyAShareToBodiesWithoutEndHoweverManyCome) {
  const std::string endless = weights(2 * mib);
  origin.on(path, chunked(endless));

  for (const char* query : {"", "", "?v=1", "?v=2", "?v=3"})
    EXPECT_TRUE(delivered(mirror.get(url + query), endless));
  EXPECT_GE(files_left(), 10U);
}

TEST_F(FullCache, LosesOnlyAShareToBodiesThatClaimALengthAndBreakOff) {
  for (const std::string name : {"/a.bin", "/b.bin", "/c.bin"}) {
    origin.on(name, in_turn({cut_short(model, 20'000, {{"ETag", "\"1\""}}), reply(503)}));
    EXPECT_TRUE(failed_visibly(mirror.get("http://zoo.test" + name)));
  }
  EXPECT_GE(files_left(), 10U);
}

TEST_F(FullCache, StillTakesALargeFileAndASmallOneOfUnknownSize) {
  const std::string small = weights(20 * kib);
  origin.on("/small.bin", chunked(small));
  origin.on(path, file(model));

  EXPECT_TRUE(delivered(mirror.get("http://zoo.test/small.bin"), small));
  EXPECT_TRUE(mirror.stores("http://zoo.test/small.bin"));
  EXPECT_TRUE(delivered(mirror.get(url), model));
  EXPECT_TRUE(mirror.stores(url));
}

TEST_F(Quota, RoomForBytesThatNeverCameGoesBeforeAnyEntry) {
  origin.on(path, in_turn({cut_short(model, 20'000, {{"ETag", "\"1\""}}), reply(503)}));
  mirror.start({"--max-size", "1200K", "--retry-window", "100ms"});
  store({0});
  ASSERT_TRUE(failed_visibly(mirror.get(url)));
  mirror.restart({"--max-size", "1200K"});
  store({1, 2});

  EXPECT_TRUE(has(0) && has(1) && has(2));
}

TEST_F(Quota, AddsThatRaceForTheLastRoomNeverLoseWhatTheyAcknowledged) {
  mirror.start({"--max-size", "350K"});
  std::vector<Connection> adds;
  for (unsigned number = 0; number < 12; ++number) {
    adds.push_back(mirror.connect());
    adds.back().send({"POST",
                      "/api/v1/mappings?wait=true",
                      {{"Authorization", std::string("Bearer ") + Server::admin_token}},
                      Json{{"url", url_of(number)}}.dump()});
  }
  for (Connection& add : adds) add.finish();

  for (unsigned number = 0; number < 12; ++number) {
    EXPECT_EQ(adds[number].finish().status, has(number) ? 201 : 507) << number;
  }
  EXPECT_EQ(mirror.list("/mappings").size(), 3U);
}

enum class Shortage : std::uint8_t { quota, floor, write_errors };

// One mapped file is stored, and then there is no room for `model`.
class NoRoom : public Stocked, public testing::WithParamInterface<Shortage> {
 protected:
  void SetUp() override {
    Stocked::SetUp();
    Json map = map_keeping(0);
    map["mappings"][pinned] = {{"sha256", sha256_hex(model)}};
    mirror.start_with(map);
    store({0});
    if (GetParam() == Shortage::quota) mirror.restart({"--max-size", "101K"});
    if (GetParam() == Shortage::floor) mirror.restart({"--min-free", "1000T"});
    // No file can be written past its first page, and that goes for the catalog too.
    if (GetParam() == Shortage::write_errors) mirror.limit(RLIMIT_FSIZE, 4096);
  }

  const std::string pinned = "http://zoo.test/pinned.bin";
};

TEST_P(NoRoom, HitsGoOnAndMissesAreRelayed) {
  origin.on(path, file(model));
  origin.on("/chunked.bin", chunked(model));

  EXPECT_EQ(mirror.get(url_of(0)).headers["Cache-Status"], "modelmirror; hit");
  const Reply miss = mirror.get(url);
  EXPECT_TRUE(delivered(miss, model));
  EXPECT_EQ(miss.headers["Cache-Status"], relayed);
  EXPECT_TRUE(delivered(mirror.get("http://zoo.test/chunked.bin"), model));
  EXPECT_TRUE(delivered(mirror.get(url, {{"Range", "bytes=5000-5999"}}), model.substr(5000, 1000)));
  EXPECT_EQ(files_in(mirror.data_dir() / "blobs"), 1U);
}

TEST_P(NoRoom, ARelayedFileIsStillHeldToItsPin) {
  origin.on("/pinned.bin", file(other_model));
  EXPECT_TRUE(failed_visibly(mirror.get(pinned)));
  EXPECT_TRUE(failed_visibly(mirror.get(pinned, {{"Range", "bytes=0-999"}})));

  origin.on("/pinned.bin", file(model));
  EXPECT_TRUE(delivered(mirror.get(pinned), model));
}

TEST_P(NoRoom, AFileThatHasGoneIsRelayedToo) {
  fs::remove(blob_of(0));

  EXPECT_TRUE(delivered(mirror.get(url_of(0)), content_of(0)));
}

TEST_P(NoRoom, AddGets507AndKeepsNothing) {
  origin.on(path, file(model));

  EXPECT_TRUE(has_status(mirror.admin("POST", "/mappings?wait=true", {{"url", url}}), 507));
  EXPECT_TRUE(mirror.list("/mappings", url).empty());
}

INSTANTIATE_TEST_SUITE_P(Disk, NoRoom,
                         testing::Values(Shortage::quota, Shortage::floor, Shortage::write_errors),
                         [](const auto& test) {
                           return Words({"Quota", "Floor", "WriteErrors"}).at(test.index);
                         });

TEST_F(Quota, ARelayFallsBackToTheNextSourceWhenTheFirstHasOtherBytes) {
  origin.on("/good", file(content_of(0)));
  origin.on("/bad", file(content_of(1)));
  const Json sources = {"http://cdn.test/bad", "http://bucket.test/good"};
  mirror.start_with(
      map_with_mapping(url, {{"sha256", sha256_hex(content_of(0))}, {"sources", sources}}),
      {"--max-size", "1K"});

  EXPECT_TRUE(delivered(mirror.get(url), content_of(0)));
}

// The response has begun, and the file is far from its end, when the room runs out.
class Outgrowing : public Scenario {
 protected:
  Reply download(const Script& second_answer) {
    const Gate rest;
    const Script first_answer = [rest, content = model](Exchange& exchange) {
      exchange.head(200, {{"Transfer-Encoding", "chunked"}})
          .send(chunk(content.substr(0, 100 * kib)))
          .wait_for(rest)
          .send(chunk(content.substr(100 * kib)) + chunk(""));
    };
    origin.on(path, in_turn({first_answer, second_answer}));
    mirror.use_test_clock()->fast_forward();
    mirror.start({"--max-size", "500K"});
    Connection client = mirror.begin(url);
    EXPECT_EQ(client.read_body(kib).status, 200);
    rest.open();
    return client.finish();
  }
};

TEST_F(Outgrowing, TheRestIsRelayed) { EXPECT_TRUE(delivered(download(chunked(model)), model)); }

TEST_F(Outgrowing, TheRestOfAnotherVersionIsNot) {
  EXPECT_TRUE(failed_visibly(download(chunked(other_model))));
}

TEST_F(Outgrowing, NorIsAFileThatHasBecomeShorterThanWhatWasSent) {
  EXPECT_TRUE(failed_visibly(download(chunked(model.substr(0, 100)))));
}

}  // namespace
}  // namespace mm::test
