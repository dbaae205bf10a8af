#include <filesystem>

#include "common/sqlite.h"
#include "tests/support/scenario.h"

namespace mm::test {
namespace {

TEST_F(Scenario, QueriesThatAnOlderCatalogHasInClearAreRedactedAndStillServed) {
  std::filesystem::copy(MODELMIRROR_SOURCE_DIR "/tests/store/fixtures/schema-2", mirror.data_dir(),
                        std::filesystem::copy_options::recursive);
  {
    Database old(mirror.data_dir() / "catalog.sqlite", Database::Access::write);
    for (const std::string table :
         {"versions", "entries", "learned", "mappings", "events", "traffic"})
      old.run("UPDATE " + table + " SET key = key || '?voucher=s3cr3t' WHERE key LIKE '%.bin'");
    old.run("UPDATE versions SET source = key");
    old.run(
        "UPDATE mappings SET mapping = json_set(mapping, '$.url', key) WHERE mapping LIKE '{%'");
  }
  mirror.start({"--offline"});

  EXPECT_TRUE(
      delivered(mirror.get("http://zoo.test/added.bin?voucher=s3cr3t"), "the added file\n"));
  EXPECT_TRUE(delivered(mirror.get("/files/models/added.bin"), "the added file\n"));
  EXPECT_TRUE(
      delivered(mirror.get("http://zoo.test/cached.bin?voucher=s3cr3t"), "the cached file\n"));
  mirror.stop();
  EXPECT_FALSE(contains(contents_of(mirror.data_dir() / "catalog.sqlite"), "s3cr3t"));
}

}  // namespace
}  // namespace mm::test
