#include "tests/support/scenario.h"

namespace mm::test {
namespace {

using Resume = Scenario;

// What a resumed fetch reads again, to check that it continues the same file.
constexpr std::size_t overlap = 4096;

TEST_F(Resume, CutsAreMendedOutOfTheClientsSight) {
  origin.on(path, file(model, {.cuts = {300'001, 700'003}}));
  mirror.start();

  EXPECT_TRUE(delivered(mirror.get(url), model));
  EXPECT_EQ(origin.requests().size(), 3U);
  EXPECT_LE(origin.body_bytes_sent(), model.size() + 2 * overlap);
}

TEST_F(Resume, WorksOverTlsAndOneByteFromTheEnd) {
  origin.on(path, file(model, {.cuts = {model.size() - 1}}));
  mirror.start();

  EXPECT_TRUE(delivered(mirror.get(secure_url), model));
  EXPECT_LE(origin.body_bytes_sent(), model.size() + overlap);
}

TEST_F(Resume, AnOriginWithoutRangesIsReadAgainFromTheStart) {
  origin.on(path, file(model, {.ranges = false, .cuts = {600'000}}));
  mirror.start();

  EXPECT_TRUE(delivered(mirror.get(url), model));
}

TEST_F(Resume, ASilentOriginIsDroppedAndAskedForTheRest) {
  const Gate never;
  origin.on(path, in_turn({file(model, {.pause = {{400 * kib, never}}}), file(model)}));
  const auto clock = mirror.use_test_clock();
  mirror.start({"--stall-timeout", "5m", "--retry-window", "1h"});
  Connection client = mirror.begin(url);
  ASSERT_EQ(client.read_body(400 * kib).status, 200);
  ASSERT_TRUE(eventually([&] {
    clock->skip(1min);
    return origin.body_bytes_sent() >= model.size();
  }));

  EXPECT_TRUE(delivered(client.finish(), model));
  EXPECT_TRUE(origin.requests().back().headers.has("Range"));
}

TEST_F(Resume, AnExpiredLinkIsRenewedFromTheUrlThatWasAskedFor) {
  origin.on(path, in_turn({redirect("http://cdn.test/blob?signature=old"),
                           redirect("http://cdn.test/blob?signature=new")}));
  // 618 is how GitHub's release storage says that a link has expired.
  origin.on("/blob?signature=old", in_turn({file(model, {.cuts = {500'000}}), reply(618)}));
  origin.on("/blob?signature=new", file(model));
  mirror.start();

  EXPECT_TRUE(delivered(mirror.get(url), model));
  EXPECT_EQ(origin.requests(path).size(), 2U);
  EXPECT_LE(origin.body_bytes_sent(), model.size() + 2 * overlap);
}

TEST_F(Resume, AfterKill9OnlyTheMissingPartIsFetched) {
  constexpr std::size_t arrived = 768 * kib;
  const Gate never;
  origin.on(path, file(model, {.pause = {{arrived, never}}}));
  mirror.start();
  Connection client = mirror.begin(url);
  ASSERT_TRUE(eventually([&] {
    const Json fills = mirror.list("/fills", url);
    return !fills.empty() && fills[0].at("durable") == arrived;
  }));

  mirror.crash();
  EXPECT_NE(client.finish().ending, Ending::whole);
  origin.on(path, file(model));
  mirror.start();

  EXPECT_TRUE(delivered(mirror.get(url), model));
  EXPECT_LE(origin.body_bytes_sent(), model.size() + overlap);
  ASSERT_TRUE(mirror.stores(url));
  EXPECT_EQ(mirror.list("/artifacts", url)[0].at("sha256"), sha256_hex(model));
}

TEST_F(Resume, AFileThatChangedWhileTheMirrorWasDeadStartsOver) {
  const Gate never;
  origin.on(path, file(model, {.pause = {{512 * kib, never}}}));
  mirror.start();
  const Connection client = mirror.begin(url);
  ASSERT_TRUE(eventually([&] {
    const Json fills = mirror.list("/fills", url);
    return !fills.empty() && fills[0].at("durable") > 0;
  }));

  mirror.crash();
  origin.on(path, file(other_model));
  mirror.start();

  EXPECT_TRUE(delivered(mirror.get(url), other_model));
}

// The parameter is whether the origin sends an ETag. Without one, only the bytes can tell.
struct ChangedFile : Scenario, testing::WithParamInterface<bool> {};

TEST_P(ChangedFile, IsNeverJoinedToItsFormerSelf) {
  const Gate cut;
  origin.on(
      path,
      in_turn({file(model, {.etag = GetParam(), .pause = {{500'000, cut}}, .cuts = {500'000}}),
               file(other_model, {.etag = GetParam()})}));
  mirror.start();

  Connection client = mirror.begin(url);
  ASSERT_EQ(client.read_body(kib).status, 200);
  cut.open();

  EXPECT_TRUE(failed_visibly(client.finish()));
  EXPECT_TRUE(delivered(mirror.get(url), other_model));
}

INSTANTIATE_TEST_SUITE_P(Resume, ChangedFile, testing::Bool());

TEST_F(Resume, WhenItIsHopelessTheClientCannotMistakeThePartForTheFile) {
  mirror.use_test_clock()->fast_forward();
  mirror.start();

  for (const std::string& target : {url, secure_url}) {
    const Gate cut;
    origin.on(path,
              in_turn({file(model, {.pause = {{500'000, cut}}, .cuts = {500'000}}), reply(503)}));
    Connection client = mirror.begin(target);
    ASSERT_EQ(client.read_body(kib).status, 200);
    cut.open();
    EXPECT_EQ(name_of(client.finish().ending), "aborted") << target;
  }
}

}  // namespace
}  // namespace mm::test
