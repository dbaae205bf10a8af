#include "server/policy/selection.h"

#include <gtest/gtest.h>

namespace mm {
namespace {

Selection selected(const Headers& request) {
  return select(request, {"\"1\"", parse_http_date("Tue, 01 Sep 2026 12:00:00 GMT").value(), 100});
}

TEST(Select, GivesAPartOnlyOfTheVersionThatIfRangeNames) {
  const auto with = [](const char* validator) {
    return selected({{"Range", "bytes=10-"}, {"If-Range", validator}});
  };

  EXPECT_EQ(with("\"1\""), (Selection{206, {10, 100}}));
  EXPECT_EQ(with("Tue, 01 Sep 2026 12:00:00 GMT").status, 206);
  for (const char* other : {"\"2\"", "W/\"1\"", "Tue, 01 Sep 2026 12:00:01 GMT", ""}) {
    EXPECT_EQ(with(other), (Selection{200, {0, 100}})) << other;
  }
}

TEST(Select, PutsConditionsBeforeTheRange) {
  EXPECT_EQ(selected({{"Range", "bytes=100-"}}).status, 416);
  EXPECT_EQ(selected({{"Range", "bytes=100-"}, {"If-None-Match", "\"0\", W/\"1\""}}).status, 304);
  EXPECT_EQ(selected({{"If-Match", "W/\"1\""}, {"If-None-Match", "*"}}).status, 412);
}

TEST(RangeForms, TellAResumeFromALook) {
  const auto form = [](const char* field) { return range_form({{"Range", field}}, 100); };

  EXPECT_EQ(form("bytes=10-"), RangeForm::open);
  EXPECT_EQ(form("bytes=10-100"), RangeForm::past_end);
  EXPECT_EQ(form("bytes=10-99"), RangeForm::bounded);
  EXPECT_EQ(form("bytes=-10"), RangeForm::suffix);
  EXPECT_EQ(form("lines=1-2"), RangeForm::none);
}

TEST(HoldsBack, FollowsWhatTheFileWillBeHeldTo) {
  const ByteRange middle{10, 20};
  const ByteRange resumed{40, 100};
  const ByteRange far_end{90, 100};
  const auto held = [](HashTrust hash_trust, RangeForm form, ByteRange range) {
    return holds_back(hash_trust, form, range, 100, 50);
  };

  EXPECT_TRUE(held(HashTrust::own_hash, RangeForm::bounded, middle));
  EXPECT_TRUE(held(HashTrust::announced_hash, RangeForm::open, far_end));
  EXPECT_FALSE(held(HashTrust::announced_hash, RangeForm::bounded, far_end));
  EXPECT_FALSE(held(HashTrust::announced_hash, RangeForm::suffix, far_end));
  EXPECT_FALSE(held(HashTrust::announced_hash, RangeForm::bounded, middle));
  EXPECT_TRUE(held(HashTrust::none, RangeForm::bounded, resumed));
  EXPECT_FALSE(held(HashTrust::none, RangeForm::open, far_end));
}

TEST(Releasable, StopsShortOfTheLastByteThatNobodyHasHad) {
  Extents released;
  EXPECT_EQ(releasable(released, {0, 100}, 100), (ByteRange{0, 99}));
  EXPECT_EQ(releasable(released, {90, 100}, 100), (ByteRange{90, 100}));
  released.add({90, 100});
  EXPECT_EQ(releasable(released, {0, 100}, 100), (ByteRange{0, 89}));
  released.add({0, 89});
  EXPECT_TRUE(releasable(released, {89, 95}, 100).empty());
  EXPECT_EQ(releasable(released, {10, 20}, 100), (ByteRange{10, 20}));
}

}  // namespace
}  // namespace mm
