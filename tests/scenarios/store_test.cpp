#include "tests/support/scenario.h"

namespace mm::test {
namespace {

using Storage = Scenario;

TEST_F(Storage, OnlyTheFirstDownloadReachesTheOrigin) {
  origin.on(path, file(model));
  mirror.start();

  const Reply miss = mirror.get(url);
  EXPECT_TRUE(delivered(miss, model));
  EXPECT_EQ(miss.headers["Cache-Status"], "modelmirror; fwd=miss");
  ASSERT_TRUE(mirror.stores(url));

  const Reply hit = mirror.get(url);
  EXPECT_TRUE(delivered(hit, model));
  EXPECT_EQ(hit.headers["Cache-Status"], "modelmirror; hit");
  EXPECT_EQ(hit.headers["Repr-Digest"], repr_digest(model));
  ASSERT_EQ(origin.requests().size(), 1U);
  EXPECT_EQ(origin.requests()[0].headers["Accept-Encoding"], "identity");
}

TEST_F(Storage, AFileOutlivesARestartAndItsOrigin) {
  origin.on(path, file(model));
  mirror.start();
  const Reply before = mirror.get(url);
  ASSERT_TRUE(delivered(before, model));

  origin.go_down();
  mirror.restart();

  const Reply after = mirror.get(url);
  EXPECT_TRUE(delivered(after, model));
  EXPECT_EQ(after.headers["ETag"], before.headers["ETag"]);
  EXPECT_EQ(after.headers["Last-Modified"], before.headers["Last-Modified"]);
}

TEST_F(Storage, TheHashIsInTheCatalogAndNamesAPlainFile) {
  origin.on(path, file(model));
  mirror.start();
  ASSERT_TRUE(delivered(mirror.get(url), model));
  mirror.restart();

  const Json artifact = mirror.list("/artifacts", url).at(0);
  EXPECT_EQ(artifact.at("sha256"), sha256_hex(model));
  EXPECT_EQ(artifact.at("size"), model.size());
  EXPECT_TRUE(contents_of(mirror.blob_path(model)) == model);
  EXPECT_TRUE(contents_of(mirror.data_dir() / "catalog.sqlite").starts_with("SQLite format 3"));
}

TEST_F(Storage, EqualFilesAreKeptOnce) {
  origin.on(path, file(model));
  origin.on("/copy.weights", file(model));
  mirror.start();
  ASSERT_TRUE(delivered(mirror.get(url), model));
  ASSERT_TRUE(delivered(mirror.get("http://zoo.test/copy.weights"), model));
  mirror.stop();

  int copies = 0;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(mirror.data_dir())) {
    if (entry.is_regular_file() && entry.file_size() == model.size()) ++copies;
  }
  EXPECT_EQ(copies, 1);
}

TEST_F(Storage, AFileThatHasGoneFromTheDiskIsFetchedAgain) {
  origin.on(path, file(model));
  mirror.start();
  ASSERT_TRUE(delivered(mirror.get(url), model));
  mirror.stop();
  ASSERT_TRUE(std::filesystem::remove(mirror.blob_path(model)));
  mirror.start();

  EXPECT_TRUE(delivered(mirror.get(url), model));
}

TEST_F(Storage, AnEmptyFileIsAFile) {
  origin.on(path, file(""));
  mirror.start();

  EXPECT_TRUE(delivered(mirror.get(url), ""));
  ASSERT_TRUE(mirror.stores(url));
  EXPECT_TRUE(delivered(mirror.get(url), ""));
  EXPECT_EQ(origin.requests().size(), 1U);
}

TEST_F(Storage, ABodyThatUpstreamEncodedIsKeptAsSent) {
  using namespace std::string_literals;
  const std::string gzipped = "\x1f\x8b\x08\0\0\0\0\0\0\x03\x4b\x04\0\x43\xbe\xb7\xe8\x01\0\0\0"s;
  origin.on("/labels.gz", file(gzipped, {.headers = {{"Content-Encoding", "gzip"}}}));
  mirror.start();

  for (const char* attempt : {"miss", "hit"}) {
    const Reply answer = mirror.get("http://zoo.test/labels.gz");
    EXPECT_TRUE(delivered(answer, gzipped)) << attempt;
    EXPECT_EQ(answer.headers["Content-Encoding"], "gzip") << attempt;
  }
}

TEST_F(Storage, TheMapDecidesWhatIsKeptAndNotUpstream) {
  origin.on(path, file(model, {.headers = {{"Cache-Control", "no-store"}}}));
  mirror.start();

  EXPECT_TRUE(delivered(mirror.get(url), model));
  EXPECT_TRUE(delivered(mirror.get(url, {{"Cache-Control", "no-cache"}}), model));
  EXPECT_EQ(origin.requests().size(), 1U);
}

}  // namespace
}  // namespace mm::test
