// What a client may have of a file before its hash has passed.

#include "tests/faults/faults.h"

namespace mm::test {
namespace {

// The parameter is whether there is room to store the file.
class BeforeTheCheck : public Scenario, public testing::WithParamInterface<bool> {
 protected:
  static Words flags(Words more = {}) {
    more.insert(more.end(), {"--max-size", GetParam() ? "1G" : "1K", "--retry-window", "1s"});
    return more;
  }

  // Larger than a relay keeps in memory.
  const std::string large = weights(9 * mib + 7, 2);
  const std::string other_large = weights(9 * mib + 7, 3);
  const Headers announcing = {{"Repr-Digest", repr_digest(large)}};
};

TEST_P(BeforeTheCheck, APinnedFileGivesNoByteOfItsBody) {
  origin.on(path, file(other_large));
  mirror.start_with(map_with_mapping(url, {{"sha256", sha256_hex(large)}}), flags());

  EXPECT_TRUE(has_status(mirror.get(url), 502));
  EXPECT_TRUE(has_status(mirror.get(url, bytes_between(0, 100)), 502));
  origin.on(path, file(large));
  EXPECT_TRUE(delivered(mirror.get(url, bytes_between(mib, 7 * mib)), large.substr(mib, 6 * mib)));
  EXPECT_TRUE(delivered(mirror.get(url), large));
}

TEST_P(BeforeTheCheck, NorDoesOneWithAnAnnouncedHashUnderVerifyFirst) {
  origin.on(path, file(other_large, {.headers = announcing}));
  mirror.start(flags({"--verify-first"}));

  EXPECT_TRUE(has_status(mirror.get(url), 502));
  origin.on(path, file(large, {.headers = announcing}));
  EXPECT_TRUE(delivered(mirror.get(url), large));
}

TEST_P(BeforeTheCheck, AFooterComesAtOnce) {
  const Gate never;
  origin.on(path, file(large, {.headers = announcing, .pause = {{64 * kib, never}}}));
  mirror.start(flags());

  EXPECT_TRUE(delivered(mirror.get(url, {{"Range", "bytes=-8"}}), large.substr(large.size() - 8)));
  EXPECT_TRUE(delivered(mirror.get(url, bytes_between(large.size() - 99, large.size())),
                        large.substr(large.size() - 99)));
  EXPECT_TRUE(delivered(mirror.get(url, bytes_between(0, 8)), large.substr(0, 8)));
}

TEST_P(BeforeTheCheck, RangesNeverAddUpToAFileThatMissesItsHash) {
  const Gate middle;
  const Headers wrong = {{"Repr-Digest", repr_digest(model)}};
  const std::size_t size = model.size();
  origin.on(path, file(other_model, {.headers = wrong, .pause = {{200 * kib, middle}}}));
  mirror.start(flags());

  ASSERT_EQ(name_of(mirror.get(url, bytes_between(0, 100 * kib)).ending), "whole");
  middle.open();
  EXPECT_TRUE(failed_visibly(mirror.get(url, bytes_between(100 * kib, size))));
  // Nor with the rest of a later fetch, which is right.
  origin.on(path, file(model, {.headers = wrong}));
  EXPECT_TRUE(failed_visibly(mirror.get(url, bytes_between(100 * kib, size))));
}

INSTANTIATE_TEST_SUITE_P(Clients, BeforeTheCheck, testing::Bool());

using Unchecked = Scenario;

TEST_F(Unchecked, TheLastPartOfAFileWaitsWhereverItLiesAndWhoeverAsks) {
  const Gate middle;
  const std::string large = weights(4 * mib, 2);
  origin.on(path, file(large, {.headers = {{"Repr-Digest", repr_digest(model)}},
                               .pause = {{mib + 8 * kib, middle}}}));
  mirror.start({"--retry-window", "1s"});

  ASSERT_TRUE(delivered(mirror.get(url, bytes_between(0, mib)), large.substr(0, mib)));
  ASSERT_TRUE(delivered(mirror.get(url, bytes_between(2 * mib, 4 * mib)), large.substr(2 * mib)));
  Connection last =
      mirror.begin(url, {{"Range", "bytes=1048576-2097151"}, {"User-Agent", "another"}});
  last.read_body(1);
  middle.open();
  EXPECT_TRUE(failed_visibly(last.finish()));
}

TEST_F(Unchecked, AClientThatLeavesWhileItWaitsGivesItsPlaceUp) {
  const Gate never;
  origin.on(path, file(model, {.pause = {{64 * kib, never}}}));
  mirror.use_test_clock()->fast_forward();
  mirror.start_with(map_with_mapping(url, {{"sha256", sha256_hex(model)}}));
  mirror.begin(url, bytes_between(0, 8)).hang_up();

  EXPECT_TRUE(eventually([&] { return contains(mirror.access_log(), path); }));
}

TEST_F(Unchecked, ManyScatteredRangesAreAllAnswered) {
  const std::string large = weights(24 * mib, 2);
  // Every answer stops for good after a little.
  origin.on(path, [large](Exchange& exchange) {
    const std::size_t from = range_start(exchange);
    Headers fields = {{"ETag", "\"1\""},
                      {"Accept-Ranges", "bytes"},
                      {"Content-Length", std::to_string(large.size() - from)}};
    if (from != 0)
      fields.add_if_absent("Content-Range", content_range(from, large.size(), large.size()));
    exchange.head(from == 0 ? 200 : 206, fields)
        .send(large.substr(from, 16 * kib))
        .wait_for(Gate());
  });
  mirror.use_test_clock()->fast_forward();
  mirror.start();

  for (std::size_t at = 0; at < large.size(); at += mib)
    ASSERT_TRUE(delivered(mirror.get(url, bytes_between(at, at + 99)), large.substr(at, 99))) << at;
}

}  // namespace
}  // namespace mm::test
