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

TEST(HoldsBack, FollowsWhatTheFileWillBeHeldTo) {
  const ByteRange middle{10, 20};
  const ByteRange resumed{40, 100};
  const ByteRange far_end{90, 100};
  const auto held = [](Assurance assurance, ByteRange range) {
    return holds_back(assurance, range, 100, 50);
  };

  EXPECT_TRUE(held(Assurance::own_hash, middle));
  EXPECT_TRUE(held(Assurance::announced_hash, far_end));
  EXPECT_FALSE(held(Assurance::announced_hash, middle));
  EXPECT_TRUE(held(Assurance::none, resumed));
  EXPECT_FALSE(held(Assurance::none, far_end));
}

}  // namespace
}  // namespace mm
