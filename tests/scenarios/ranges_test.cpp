#include <fmt/core.h>

#include "tests/support/scenario.h"

namespace mm::test {
namespace {

using ColdRanges = Scenario;

class StoredRanges : public Scenario {
 protected:
  void SetUp() override {
    origin.on(path, file(model));
    mirror.start();
    whole = mirror.get(url);
    ASSERT_TRUE(delivered(whole, model));
    ASSERT_TRUE(mirror.stores(url));
  }

  Reply whole;
};

TEST_F(StoredRanges, EveryFormOfRangeGetsItsBytes) {
  struct Case {
    std::string range;
    std::size_t first;
    std::size_t last;
  };
  const std::size_t end = model.size() - 1;
  for (const auto& [range, first, last] :
       {Case{"0-0", 0, 0}, Case{"70000-300000", 70000, 300000}, Case{"123-", 123, end},
        Case{"-45", end - 44, end}, Case{"-99999999", 0, end}, Case{"9-99999999", 9, end}}) {
    for (const std::string& target : {url, secure_url}) {
      SCOPED_TRACE(fmt::format("{} of {}", range, target));
      const Reply part = mirror.get(target, {{"Range", "bytes=" + range}});
      EXPECT_EQ(part.status, 206);
      EXPECT_EQ(part.headers["Content-Range"], fmt::format("bytes {}-{}/{}", first, last, end + 1));
      EXPECT_TRUE(delivered(part, model.substr(first, last - first + 1)));
    }
  }
}

TEST_F(StoredRanges, ARangePastTheEndIsToldTheSize) {
  const Reply refused = mirror.get(url, {{"Range", fmt::format("bytes={}-", model.size())}});

  EXPECT_TRUE(has_status(refused, 416));
  EXPECT_EQ(refused.headers["Content-Range"], fmt::format("bytes */{}", model.size()));
  EXPECT_EQ(refused.body, "");
}

TEST_F(StoredRanges, IfRangeGivesThePartOnlyOfTheSameVersion) {
  const auto resume = [&](const std::string& validator) {
    return mirror.get(url, {{"Range", "bytes=500-"}, {"If-Range", validator}});
  };

  EXPECT_TRUE(delivered(resume(whole.headers["ETag"]), model.substr(500)));
  EXPECT_TRUE(delivered(resume("\"an-older-one\""), model));
  EXPECT_TRUE(delivered(resume("W/" + whole.headers["ETag"]), model));
}

TEST_F(StoredRanges, TheValidatorsOfTheFirstResponseStayGood) {
  EXPECT_TRUE(whole.headers["ETag"].starts_with('"'));
  EXPECT_TRUE(has_status(mirror.get(url, {{"If-None-Match", whole.headers["ETag"]}}), 304));
  EXPECT_TRUE(
      has_status(mirror.get(url, {{"If-Modified-Since", whole.headers["Last-Modified"]}}), 304));
  EXPECT_TRUE(delivered(mirror.get(url, {{"If-None-Match", "\"an-older-one\""}}), model));
  EXPECT_TRUE(has_status(mirror.get(url, {{"If-Match", "\"an-older-one\""}}), 412));
}

TEST_F(StoredRanges, HeadDescribesTheFile) {
  const Reply head = mirror.head(url);

  EXPECT_EQ(head.status, 200);
  EXPECT_EQ(head.headers["Content-Length"], std::to_string(model.size()));
  EXPECT_EQ(head.headers["Accept-Ranges"], "bytes");
  EXPECT_EQ(head.headers["ETag"], whole.headers["ETag"]);
}

TEST_F(ColdRanges, HeadDoesNotWaitForTheBody) {
  const Gate body;
  origin.on(path, file(model, {.pause = {{64 * kib, body}}}));
  mirror.start();

  EXPECT_EQ(mirror.head(url).headers["Content-Length"], std::to_string(model.size()));
  body.open();
}

TEST_F(ColdRanges, HeadIsAnsweredWhenUpstreamTakesOnlyGet) {
  origin.on(path, [get = file(model), refuse = reply(405)](Exchange& exchange) {
    (exchange.request().method == "GET" ? get : refuse)(exchange);
  });
  mirror.start();

  const Reply head = mirror.head(url);
  EXPECT_EQ(head.status, 200);
  EXPECT_EQ(head.headers["Content-Length"], std::to_string(model.size()));
}

TEST_F(ColdRanges, AskingForAPartStoresTheWhole) {
  origin.on(path, file(model));
  mirror.start();

  EXPECT_TRUE(delivered(mirror.get(url, {{"Range", "bytes=100-199"}}), model.substr(100, 100)));
  ASSERT_TRUE(mirror.stores(url));
  origin.go_down();
  EXPECT_TRUE(delivered(mirror.get(url), model));
}

TEST_F(ColdRanges, AnOriginWithoutRangesStillYieldsThePart) {
  origin.on(path, file(model, {.ranges = false}));
  mirror.start();

  EXPECT_TRUE(
      delivered(mirror.get(url, {{"Range", "bytes=-300"}}), model.substr(model.size() - 300)));
}

TEST_F(ColdRanges, OneFarAheadDoesNotWaitForTheFill) {
  const std::string archive = weights(48 * mib);
  const Gate middle;
  origin.on(path, file(archive, {.pause = {{mib, middle}}}));
  mirror.start();

  const std::size_t directory = archive.size() - 2000;
  EXPECT_TRUE(delivered(mirror.get(url, {{"Range", fmt::format("bytes={}-", directory)}}),
                        archive.substr(directory)));

  middle.open();
  EXPECT_TRUE(delivered(mirror.get(url), archive));
}

// A common script reads the size from a GET that it leaves open, and then asks for a range whose
// end is one too far.
TEST_F(ColdRanges, AReaderThatNeverReadsDoesNotHoldUpAResume) {
  const std::string large = weights(24 * mib);
  const Gate rest;
  origin.on(path, file(large, {.pause = {{mib, rest}}}));
  mirror.start();

  Connection idle = mirror.begin(url);
  const std::string size = idle.read_head().headers["Content-Length"];
  Connection resumed = mirror.begin(url, {{"Range", "bytes=777-" + size}});
  EXPECT_EQ(resumed.read_head().status, 206);
  rest.open();

  EXPECT_TRUE(delivered(resumed.finish(), large.substr(777)));
}

}  // namespace
}  // namespace mm::test
