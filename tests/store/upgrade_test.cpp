#include "common/file.h"
#include "server/store/schema.h"
#include "tests/support/scenario.h"

namespace mm::test {
namespace {

std::string layout_of(Database& database) {
  std::string layout;
  for (Rows rows = database.query("SELECT sql FROM sqlite_schema ORDER BY name"); rows.next();) {
    layout += rows.text(0) + "\n";
  }
  return layout;
}

// The parameter is a schema version. fixtures/make writes the folder for a new one.
class DataFolderOfSchema : public Scenario, public testing::WithParamInterface<std::int64_t> {
 protected:
  void SetUp() override {
    fs::copy(MODELMIRROR_SOURCE_DIR "/tests/store/fixtures/schema-" + std::to_string(GetParam()),
             mirror.data_dir(), fs::copy_options::recursive);
  }
};

TEST_P(DataFolderOfSchema, StillServesAllThatItHeld) {
  mirror.start({"--offline"});

  EXPECT_TRUE(delivered(mirror.get("/files/models/added.bin"), "the added file\n"));
  EXPECT_TRUE(
      delivered(mirror.get("http://zoo.test/signed.bin?token=example"), "the signed file\n"));
  EXPECT_TRUE(delivered(mirror.get("http://zoo.test/cached.bin"), "the cached file\n"));
  EXPECT_EQ(mirror.list("/mappings").size(), 2U);
  EXPECT_FALSE(mirror.list("/events", "http://zoo.test/added.bin").empty());
  EXPECT_EQ(mirror.admin("POST", "/verify").json().at("sound"), true);
}

TEST_P(DataFolderOfSchema, MigratesToTheLayoutOfANewOne) {
  Database old(mirror.data_dir() / "catalog.sqlite", Database::Access::write);
  Database fresh(":memory:", Database::Access::write);
  ASSERT_EQ(stored_schema_version(old), GetParam());

  migrate(old);
  migrate(fresh);
  EXPECT_EQ(layout_of(old), layout_of(fresh)) << "a released migration has been edited";
}

INSTANTIATE_TEST_SUITE_P(Store, DataFolderOfSchema,
                         testing::Range<std::int64_t>(1, schema_version() + 1));

}  // namespace
}  // namespace mm::test
