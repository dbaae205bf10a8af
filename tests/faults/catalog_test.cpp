#include <thread>

#include "common/sqlite.h"
#include "tests/faults/faults.h"

namespace mm::test {
namespace {

class CatalogFile : public Stocked {
 protected:
  [[nodiscard]] fs::path catalog() const { return mirror.data_dir() / "catalog.sqlite"; }

  void lose_catalog() const {
    for (const char* suffix : {"", "-wal", "-shm"}) fs::remove(catalog() += suffix);
  }

  Outcome try_to_serve() { return command({"serve", "--listen", "127.0.0.1:0"}); }
};

TEST_F(CatalogFile, ABackupOfALiveOneRestoresMappingsAndLearnedHashes) {
  mirror.start();
  ASSERT_TRUE(has_status(mirror.admin("POST", "/mappings?wait=true", {{"url", url_of(0)}}), 201));
  const Outcome saved = command({"backup", "backups/"});
  ASSERT_EQ(saved.exit_code, 0) << saved;
  store({1});
  mirror.stop();

  lose_catalog();
  fs::copy(mirror.scratch().path() / "backups" / "catalog.sqlite", catalog());
  origin.go_down();
  mirror.start({"--strict", "--max-size", "1K"});

  EXPECT_TRUE(delivered(mirror.get(url_of(0)), content_of(0)));
  EXPECT_EQ(mirror.list("/mappings").size(), 1U);
  EXPECT_EQ(command({"gc"}).exit_code, 0);
  EXPECT_TRUE(has(1));
  EXPECT_EQ(files_in(mirror.data_dir() / "fills"), 0U);
}

TEST_F(CatalogFile, ABackupThatFailsLeavesTheEarlierOne) {
  mirror.start();
  const std::string earlier = mirror.scratch().write("copy.sqlite", "earlier");

  const Outcome refused = mirror.cli({"backup", earlier, "--server", mirror.url()},
                                     {"MODELMIRROR_ADMIN_TOKEN=not-the-one-that-it-expects"});
  EXPECT_NE(refused.exit_code, 0);
  EXPECT_EQ(contents_of(earlier), "earlier");
  EXPECT_EQ(command({"backup", earlier}).exit_code, 0);
  EXPECT_TRUE(contents_of(earlier).starts_with("SQLite format 3"));
}

TEST_F(CatalogFile, ALostOneDoesNotReplaceItsBackup) {
  mirror.start();
  store({0});
  mirror.stop();
  lose_catalog();
  const std::string earlier = mirror.scratch().write("copy.sqlite", "earlier");

  EXPECT_NE(command({"backup", earlier}).exit_code, 0);
  EXPECT_EQ(contents_of(earlier), "earlier");
  mirror.start();
  EXPECT_TRUE(contains(mirror.messages(), catalog().string() + " is missing"));
}

TEST_F(CatalogFile, DamageThatARequestFindsEndsReadiness) {
  mirror.start();
  store({0});
  mirror.stop();
  const std::int64_t page =
      Database(catalog(), Database::Access::write)
          .number("SELECT rootpage FROM sqlite_master WHERE name = 'entries'");
  std::fstream(catalog(), std::ios::in | std::ios::out | std::ios::binary).seekp((page - 1) * 4096)
      << std::string(4096, 'x');
  mirror.start();

  EXPECT_TRUE(failed_visibly(mirror.get(url_of(0))));
  EXPECT_TRUE(eventually([&] { return mirror.get("/readyz").status == 503; }));
}

TEST_F(CatalogFile, OneThatIsDeletedInUseAcknowledgesNothing) {
  for (const char* suffix : {"-wal", ""}) {
    mirror.start();
    store({0});
    fs::remove(catalog() += suffix);

    EXPECT_GE(mirror.admin("POST", "/mappings?wait=true", {{"url", url_of(1)}}).status, 500)
        << suffix;
    EXPECT_TRUE(delivered(mirror.get(url_of(0)), content_of(0)));
    mirror.stop();
    lose_catalog();
  }
}

TEST_F(CatalogFile, ABackupIsNotDisturbedByGc) {
  mirror.start();
  const std::jthread collector([this](const std::stop_token& stop) {
    while (!stop.stop_requested()) mirror.admin("POST", "/gc");
  });

  for (int round = 0; round < 100; ++round)
    ASSERT_TRUE(has_status(mirror.admin("GET", "/backup"), 200));
}

TEST_F(CatalogFile, ABackupCannotOverwriteIt) {
  mirror.start();

  EXPECT_EQ(command({"backup", catalog()}).exit_code, 2);
  EXPECT_EQ(command({"backup", mirror.data_dir()}).exit_code, 2);
}

TEST_F(CatalogFile, ALostOneCostsNoBlob) {
  mirror.start_with(map_keeping(0));
  store({0, 1});
  mirror.stop();
  lose_catalog();
  origin.go_down();

  mirror.start_with(map_with_mapping(url_of(0), {{"sha256", sha256_hex(content_of(0))}}),
                    {"--max-size", "1K"});
  EXPECT_EQ(command({"verify", "--repair"}).exit_code, 0);
  EXPECT_TRUE(contains(command({"gc"}).err, "kept 1 file(s)"));
  EXPECT_TRUE(delivered(mirror.get(url_of(0)), content_of(0)));
  EXPECT_TRUE(delivered(mirror.get("/sha256/" + sha256_hex(content_of(1))), content_of(1)));

  EXPECT_EQ(command({"gc", "--unclaimed"}).exit_code, 0);
  EXPECT_TRUE(has(0));
  EXPECT_FALSE(has(1));
}

TEST_F(CatalogFile, ADamagedOneIsRefusedByNameAndCostsNoBlob) {
  mirror.start();
  store({0});
  mirror.stop();
  const std::string sound = contents_of(catalog());

  for (const std::string& damaged : {weights(sound.size()), sound.substr(0, 5000),
                                     sound.substr(0, 4096) + weights(sound.size() - 4096)}) {
    lose_catalog();
    std::ofstream(catalog(), std::ios::binary) << damaged;
    const Outcome refused = try_to_serve();
    EXPECT_NE(refused.exit_code, 0);
    EXPECT_TRUE(contains(refused.err, catalog().string()));
    EXPECT_TRUE(contains(refused.err, "backup"));
    EXPECT_NE(command({"gc", "--max-size", "1"}).exit_code, 0);
    EXPECT_TRUE(has(0));
  }
}

TEST_F(CatalogFile, OneFromANewerVersionIsRefusedByNameAndLeftAsItIs) {
  mirror.start();
  mirror.stop();
  Database(catalog(), Database::Access::write).run_script("PRAGMA user_version = 9999");
  const std::string before = contents_of(catalog());

  for (const Outcome& refused : {try_to_serve(), command({"gc"})}) {
    EXPECT_NE(refused.exit_code, 0);
    EXPECT_TRUE(contains(refused.err, mirror.data_dir().string() + " was written by a newer"));
  }
  EXPECT_TRUE(contents_of(catalog()) == before);
}

TEST_F(CatalogFile, ANewerOneIsNotMistakenForARunningServer) {
  mirror.start();
  mirror.crash();
  Database(catalog(), Database::Access::write).run_script("PRAGMA user_version = 9999");

  EXPECT_TRUE(contains(command({"verify"}).err, "newer"));
}

}  // namespace
}  // namespace mm::test
