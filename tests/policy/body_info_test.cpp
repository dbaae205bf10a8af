#include "server/policy/body_info.h"

#include <gtest/gtest.h>

#include "common/encoding.h"

namespace mm {
namespace {

UpstreamResponse answer_with(int status, Headers headers) {
  return {.url = Url::parse("http://zoo.test/a.bin").value(),
          .head = {.status = status, .headers = std::move(headers)}};
}

Result<BodyInfo> offered(int status, Headers headers) {
  return body_info_of(answer_with(status, std::move(headers)), "source");
}

TEST(BodyInfoOf, PlacesBytesByTheirLabelAndNotByTheStatus) {
  for (const int status : {200, 206}) {
    const BodyInfo part = offered(status, {{"Content-Range", "bytes 10-19/100"}}).value();
    EXPECT_EQ(part.range, (ByteRange{10, 20}));
    EXPECT_EQ(part.validators.size, 100U);
    EXPECT_FALSE(part.whole);
    EXPECT_TRUE(offered(status, {{"Content-Range", "bytes 0-99/100"}}).value().whole);
  }
}

TEST(BodyInfoOf, RefusesWhatCannotBePlaced) {
  EXPECT_FALSE(offered(206, {}));
  EXPECT_FALSE(offered(206, {{"Content-Range", "bytes 10-19/15"}}));
  EXPECT_FALSE(offered(206, {{"Content-Range", "bytes 10-19/100"}, {"Content-Length", "100"}}));
  EXPECT_FALSE(offered(200, {{"Content-Length", "1"}, {"Content-Length", "2"}}));
  EXPECT_FALSE(offered(200, {{"Transfer-Encoding", "gzip"}}));
  EXPECT_FALSE(offered(200, {{"Transfer-Encoding", "chunked"}, {"Transfer-Encoding", "gzip"}}));
  EXPECT_FALSE(offered(204, {}));
}

TEST(BodyInfoOf, ADateIsStrongOnlyOnceItIsAMinuteOld) {
  const auto is_strong = [](const char* modified) {
    return offered(200, {{"Date", "Tue, 01 Sep 2026 12:01:00 GMT"}, {"Last-Modified", modified}})
        .value()
        .validators.strong;
  };

  EXPECT_TRUE(is_strong("Tue, 01 Sep 2026 12:00:00 GMT"));
  EXPECT_FALSE(is_strong("Tue, 01 Sep 2026 12:00:01 GMT"));
  EXPECT_FALSE(is_strong("yesterday"));
}

class Joining : public testing::Test {
 protected:
  const Validators held = offered(200, {{"ETag", "\"1\""}, {"Content-Length", "100"}})->validators;
  const ByteRange rest{50, open_end};
  const ByteRange all{0, open_end};

  static BodyInfo part(const char* etag, const char* range = "bytes 50-99/100") {
    return offered(206, {{"ETag", etag}, {"Content-Range", range}}).value();
  }
  static BodyInfo whole(const char* etag, const char* length) {
    return offered(200, {{"ETag", etag}, {"Content-Length", length}}).value();
  }
};

TEST_F(Joining, APartIsTakenOnlyOfTheSameVersion) {
  EXPECT_EQ(join(held, false, rest, part("\"1\"")), ResumeAction::add);
  EXPECT_EQ(join(held, false, rest, part("\"2\"")), ResumeAction::ask_for_whole);
  EXPECT_EQ(join(held, false, rest, part("\"1\"", "bytes 50-99/101")), ResumeAction::ask_for_whole);
  EXPECT_EQ(join(held, false, rest, part("\"1\"", "bytes 51-99/100")), ResumeAction::ask_for_whole);
}

TEST_F(Joining, AWeakValidatorOrAnotherSourcesProvesNothing) {
  EXPECT_EQ(join(whole("W/\"1\"", "100").validators, false, rest, part("W/\"1\"")),
            ResumeAction::ask_for_whole);
  BodyInfo elsewhere = part("\"1\"");
  elsewhere.validators.source = "another";
  EXPECT_EQ(join(held, false, rest, elsewhere), ResumeAction::ask_for_whole);
  EXPECT_EQ(join(held, true, rest, elsewhere), ResumeAction::add);
}

TEST_F(Joining, AWholeAnswerIsComparedUnlessItIsPlainlyAnotherFile) {
  EXPECT_EQ(join(held, false, all, whole("\"2\"", "100")), ResumeAction::reread);
  EXPECT_EQ(join(held, false, all, whole("\"1\"", "101")), ResumeAction::start_over);
  EXPECT_EQ(join(held, false, rest, whole("\"1\"", "100")), ResumeAction::reread);
  EXPECT_EQ(join(held, false, rest, whole("\"1\"", "50")), ResumeAction::ask_for_whole);
}

TEST(AnnouncedChecksum, IsTheStrongestThatSpeaksOfTheWholeFileAsSent) {
  const Sha256 hash = Sha256::of("file");
  const std::string digest = to_base64(hash.bytes());
  const std::string md5 = to_base64(std::string(16, 'x'));
  const auto announced = [](int status, Headers headers) {
    return announced_checksum(answer_with(status, std::move(headers)));
  };

  EXPECT_EQ(announced(200, {{"Content-MD5", md5}, {"Digest", "sha-256=" + digest}})->sha256(),
            hash);
  EXPECT_EQ(announced(206, {{"Repr-Digest", "sha-256=:" + digest + ":"}})->sha256(), hash);
  EXPECT_FALSE(announced(206, {{"Content-Digest", "sha-256=:" + digest + ":"}}));
  EXPECT_FALSE(announced(200, {{"x-amz-checksum-sha256", digest + "-3"}}));
  EXPECT_FALSE(announced(200, {{"X-Checksum-Sha256", hash.hex()}, {"Content-Encoding", "gzip"}}));
  EXPECT_FALSE(
      announced(200, {{"x-goog-hash", "md5=" + md5}, {"x-goog-stored-content-encoding", "gzip"}}));
}

}  // namespace
}  // namespace mm
