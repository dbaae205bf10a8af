#include "tests/support/scenario.h"

namespace mm::test {
namespace {

using Integrity = Scenario;

constexpr const char* quota_page = "<!doctype html>\n<html><title>Quota exceeded</title></html>";

TEST_F(Integrity, BytesThatMissThePinAreRefusedWithBothHashes) {
  origin.on(path, file(other_model));
  mirror.start_with(map_with_mapping(url, {{"sha256", sha256_hex(model)}}), {"--verify-first"});

  const Reply failure = mirror.get(url);
  EXPECT_TRUE(has_status(failure, 502));
  EXPECT_TRUE(contains(failure.body, sha256_hex(model)));
  EXPECT_TRUE(contains(failure.body, sha256_hex(other_model)));
  EXPECT_TRUE(mirror.list("/artifacts").empty());

  origin.on(path, file(model));
  EXPECT_TRUE(delivered(mirror.get(url), model));
}

TEST_F(Integrity, ASlowFileThatMissesItsHashAbortsEveryReader) {
  const Gate rest;
  origin.on(path, file(other_model, {.headers = {{"Repr-Digest", repr_digest(model)}},
                                     .pause = {{512 * kib, rest}}}));
  mirror.start_with(map_with_mapping(secure_url));

  Connection plain = mirror.begin("/https/zoo.test" + path);
  Connection tunnelled = mirror.begin(secure_url);
  Connection part = mirror.begin("/https/zoo.test" + path, {{"Range", "bytes=9999-"}});
  for (Connection* client : {&plain, &tunnelled, &part}) {
    ASSERT_EQ(client->read_body(kib).body.size(), kib);
  }
  rest.open();

  for (Connection* client : {&plain, &tunnelled, &part}) {
    EXPECT_EQ(name_of(client->finish().ending), "aborted");
  }
}

TEST_F(Integrity, AWrongSizeIsRefused) {
  origin.on(path, file(model));
  mirror.start_with(map_with_mapping(url, {{"size", model.size() + 1}}));

  EXPECT_TRUE(failed_visibly(mirror.get(url)));
}

TEST_F(Integrity, SourcesAreTriedInOrderUntilOneHasTheRightBytes) {
  origin.on("/wrong", file(other_model));
  origin.on("/right", file(model));
  const Words sources = {"http://bucket.test/dead", "http://cdn.test/wrong",
                         "https://bucket.test/right", "http://cdn.test/spare"};
  mirror.start_with(map_with_mapping(url, {{"sha256", sha256_hex(model)}, {"sources", sources}}),
                    {"--verify-first"});

  EXPECT_TRUE(delivered(mirror.get(url), model));
  Words asked;
  for (const Request& request : origin.requests()) asked.push_back(request.target);
  EXPECT_EQ(asked, (Words{"/dead", "/wrong", "/right"}));
}

TEST_F(Integrity, ABrokenSourceDoesNotKeepTheNextOneWaiting) {
  origin.on("/broken", reply(500));
  origin.on("/right", file(model));
  const Words sources = {"http://bucket.test/broken", "http://cdn.test/right"};
  mirror.start_with(map_with_mapping(url, {{"sources", sources}}));

  EXPECT_TRUE(delivered(mirror.get(url), model));
}

TEST_F(Integrity, AMappingLearnsItsHashAndHoldsUpstreamToIt) {
  origin.on(path, file(model));
  mirror.start_with(map_with_mapping(url));
  ASSERT_TRUE(delivered(mirror.get(url), model));
  // The hash must be on disk before the client has its last byte.
  mirror.crash();
  std::filesystem::remove(mirror.blob_path(model));

  origin.on(path, file(other_model));
  mirror.start_with(map_with_mapping(url, {{"note", "an edit does not reset the hash"}}));
  EXPECT_TRUE(failed_visibly(mirror.get(url)));

  origin.on(path, file(model));
  EXPECT_TRUE(delivered(mirror.get(url), model));
}

TEST_F(Integrity, ANewPinReplacesTheStoredFile) {
  for (const std::string& version : {model, other_model}) {
    origin.on(path, file(version));
    mirror.start_with(map_with_mapping(url, {{"sha256", sha256_hex(version)}}));
    EXPECT_TRUE(delivered(mirror.get(url), version));
    mirror.stop();
  }
}

TEST_F(Integrity, UpstreamIsHeldToTheDigestItAnnounces) {
  const Headers announced = {{"Repr-Digest", repr_digest(model)}};
  origin.on(path, file(other_model, {.headers = announced}));
  mirror.start({"--retry-window", "1s"});

  EXPECT_TRUE(failed_visibly(mirror.get(url)));
  EXPECT_TRUE(failed_visibly(mirror.get(url, {{"Range", "bytes=0-"}})));

  origin.on(path, file(model, {.headers = announced}));
  EXPECT_TRUE(delivered(mirror.get(url), model));
}

TEST_F(Integrity, ALargeFileWaitsForAnyHashThatIsExpectedOfIt) {
  const std::string large = weights(20 * mib);
  origin.on(path, file(large, {.headers = {{"Repr-Digest", repr_digest(model)}}}));
  origin.on("/pinned", file(large));
  const std::string pinned = "http://zoo.test/pinned";
  mirror.start_with(map_with_mapping(pinned, {{"sha256", sha256_hex(model)}}));

  EXPECT_TRUE(failed_visibly(mirror.get("/http/zoo.test" + path)));
  EXPECT_TRUE(failed_visibly(mirror.get(pinned)));
}

TEST_F(Integrity, ALargeFileOfWhichNoneIsExpectedIsStillRecordedByItsHash) {
  const std::string large = weights(20 * mib);
  origin.on(path, file(large));
  mirror.start();

  ASSERT_TRUE(delivered(mirror.get(url), large));
  ASSERT_TRUE(mirror.stores(url));
  ASSERT_TRUE(mirror.lists("/traffic", url));
  EXPECT_EQ(mirror.list("/traffic", url).at(0).at("sha256"), sha256_hex(large));
  EXPECT_EQ(mirror.head(url).headers["X-Checksum-Sha256"], sha256_hex(large));
}

TEST_F(Integrity, APageOrAnLfsPointerIsNotTakenForTheFile) {
  const std::string pointer =
      "version https://git-lfs.github.com/spec/v1\noid sha256:" + sha256_hex(model) + "\nsize " +
      std::to_string(model.size()) + "\n";
  mirror.start();

  for (const Script& impostor :
       {reply(200, quota_page, {{"Content-Type", "text/html"}}), file(quota_page), file(pointer)}) {
    origin.on(path, impostor);
    EXPECT_TRUE(has_status(mirror.get(url), 502));
  }
  origin.on(path, file(model));
  EXPECT_TRUE(delivered(mirror.get(url), model));
}

TEST_F(Integrity, APageUnderAPagesNameIsRelayedAndNotKept) {
  origin.on("/index.html", reply(200, quota_page, {{"Content-Type", "text/html"}}));
  mirror.start();

  EXPECT_TRUE(delivered(mirror.get("http://zoo.test/index.html"), quota_page));
  mirror.restart();
  EXPECT_TRUE(mirror.list("/artifacts").empty());
}

TEST_F(Integrity, APinVouchesEvenForAPage) {
  origin.on(path, reply(200, quota_page, {{"Content-Type", "text/html"}}));
  mirror.start_with(map_with_mapping(url, {{"sha256", sha256_hex(quota_page)}}));

  EXPECT_TRUE(delivered(mirror.get(url), quota_page));
  EXPECT_TRUE(mirror.stores(url));
}

}  // namespace
}  // namespace mm::test
