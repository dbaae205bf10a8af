// Files that there is no room to store.

#include "tests/faults/faults.h"

namespace mm::test {
namespace {

class Relayed : public Scenario {
 protected:
  const Words flags = {"--max-size", "1K", "--retry-window", "1s"};
  const std::string large = weights(9 * mib + 7, 2);
};

TEST_F(Relayed, AMappingIsStillHeldToItsFirstHash) {
  origin.on(path, file(model));
  mirror.start_with(map_with_mapping(url), flags);
  ASSERT_TRUE(delivered(mirror.get(url), model));

  origin.on(path, file(other_model));
  mirror.restart(flags);
  EXPECT_TRUE(has_status(mirror.get(url), 502));
}

TEST_F(Relayed, TheSecondReadingOfAPinnedFileIsCheckedToo) {
  std::string damaged = large;
  damaged[5 * mib] ^= 1;
  // The fill's request, the check, and the reading that is sent.
  origin.on(path, in_turn({file(large), file(large), file(damaged)}));
  mirror.start_with(map_with_mapping(url, {{"sha256", sha256_hex(large)}}), flags);

  const Reply reply = mirror.get(url);
  EXPECT_TRUE(failed_visibly(reply));
  EXPECT_TRUE(large.starts_with(reply.body));
}

TEST_F(Relayed, ARequestThatNeedsLittleDoesNotWaitForTheRest) {
  const Gate never;
  origin.on(path, file(large, {.pause = {{64 * kib, never}}}));
  mirror.start(flags);

  const Reply first = mirror.get(url, bytes_between(0, 1));
  EXPECT_TRUE(delivered(first, large.substr(0, 1)));
  EXPECT_TRUE(has_status(mirror.get(url, {{"If-None-Match", first.headers["ETag"]}}), 304));
  EXPECT_TRUE(has_status(mirror.get(url, from_byte(large.size())), 416));
  EXPECT_TRUE(
      delivered(mirror.get(url, bytes_between(5 * mib, 7 * mib)), large.substr(5 * mib, 2 * mib)));
}

TEST_F(Relayed, AFarRangeIsNotTakenFromAHostThatShiftsRanges) {
  const Script shifted = [content = large](Exchange& exchange) {
    const std::string asked = exchange.request().headers["Range"];
    const std::size_t from = range_start(exchange);
    const std::size_t end =
        asked.ends_with('-') ? content.size() : std::stoul(asked.substr(asked.find('-') + 1)) + 1;
    exchange.reply(
        206, content.substr(from - 1, end - from),
        {{"ETag", "\"1\""}, {"Content-Range", content_range(from, end, content.size())}});
  };
  origin.on(path, by_range(shifted, file(large, {.headers = {{"ETag", "\"1\""}}})));
  mirror.start(flags);

  EXPECT_TRUE(
      delivered(mirror.get(url, bytes_between(5 * mib, 5 * mib + 99)), large.substr(5 * mib, 99)));
}

TEST_F(Relayed, ARangeOfAFileOfUnknownSizeIsAnswered) {
  origin.on(path, chunked(model));
  mirror.start(flags);

  EXPECT_TRUE(delivered(mirror.get(url, from_byte(1000)), model.substr(1000)));
}

}  // namespace
}  // namespace mm::test
