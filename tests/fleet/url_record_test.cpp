#include "server/fleet/url_record.h"

#include <gmock/gmock.h>

#include "server/fleet/blob_upload.h"

namespace mm {
namespace {

upload_queue::UploadItem upload_item(const std::string& bytes, int checked_at, bool is_kept = false,
                                     bool is_current = true) {
  const Version version{
      .key = "https://zoo.test/m", .sha256 = Sha256::of(bytes), .description = {.etag = bytes}};
  return {{version, Time(Duration(checked_at))}, is_current, is_kept};
}

std::string listed(const UrlRecord& record) {
  std::string names;
  for (const UrlRecord::Item& item : record.items) names += item.entry.version.description.etag;
  return names;
}

TEST(UrlRecord, TheLatestWordFromUpstreamLeadsInWhateverOrderItArrives) {
  UrlRecord record;
  EXPECT_TRUE(record.take(upload_item("b", 2)));
  EXPECT_FALSE(record.take(upload_item("a", 1)));
  EXPECT_FALSE(record.take(upload_item("b", 3)));
  EXPECT_TRUE(record.take(upload_item("c", 4)));
  EXPECT_EQ(listed(record), "c");
  EXPECT_EQ(record.replaced, Sha256::of("b"));
}

TEST(UrlRecord, WhatWasEverMappedStays) {
  UrlRecord record;
  record.take(upload_item("a", 1));
  EXPECT_TRUE(record.take(upload_item("a", 1, true)));
  record.take(upload_item("b", 2));
  record.take(upload_item("h", 9, true, false));
  EXPECT_EQ(listed(record), "bah");
  record.take(upload_item("a", 3));
  record.take(upload_item("c", 4));
  EXPECT_EQ(listed(record), "cah");
}

TEST(UrlRecord, ReadsWhatTheFirstVersionOfItsFormatWrote) {
  const layout::Json json =
      layout::Json::parse(R"({"version": 1, "url": "https://zoo.test/m", "versions": [{
    "sha256": "ca978112ca1bbdcafac231b39a23dc4da786eff8147c4e72b9807785afee48bb", "size": 1, "kept": true,
    "checked_at": 5, "status": 200, "etag": "\"e\"", "last_modified": 1000,
    "headers": "Content-Type: text/plain\r\n", "source": "https://zoo.test/m",
    "upstream_etag": "\"u\"", "upstream_last_modified": ""}]})");
  const Result<UrlRecord> record = UrlRecord::parse({.json = json});
  ASSERT_TRUE(record);
  EXPECT_NE(record->find(Sha256::of("a")), nullptr);
  EXPECT_EQ(layout::Json::parse(record->text()), json);
}

TEST(BlobUpload, NoFileNeedsMorePartsThanS3Takes) {
  for (const std::uint64_t size : {80'000 * mib, 80'000 * mib + 1, 5000 * gib}) {
    EXPECT_GE(part_size_for(size) * 10'000, size);
  }
}

}  // namespace
}  // namespace mm
