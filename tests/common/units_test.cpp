#include "common/units.h"

#include <gmock/gmock.h>

namespace mm {
namespace {

TEST(Size, TakesEveryUsualSpelling) {
  EXPECT_EQ(parse_size("0").value(), 0);
  EXPECT_EQ(parse_size(" 512 B ").value(), 512);
  EXPECT_EQ(parse_size("64mb").value(), 64 * mib);
  EXPECT_EQ(parse_size("500G").value(), 500 * gib);
  EXPECT_EQ(parse_size("2Ti").value(), 2048 * gib);
  EXPECT_EQ(parse_size("1.5 GiB").value(), 1536 * mib);
  EXPECT_EQ(parse_size("9223372036854775807").value(), INT64_MAX);
}

TEST(Size, RefusesWhatIsAmbiguousOrOverflows) {
  for (const char* text : {"", "G", "-1", "1,5G", "1.5", "1.2.3G", "1e3", "5 X", "1 0", "9000P"}) {
    EXPECT_FALSE(parse_size(text)) << text;
  }
  EXPECT_THAT(parse_size("lots").error().message(), testing::HasSubstr("\"lots\" is not a size"));
}

TEST(Size, PrintsInTheUnitThatFits) {
  EXPECT_EQ(format_size(1023), "1023 B");
  EXPECT_EQ(format_size(1023 * kib + 512), "1023.5 KiB");
  EXPECT_EQ(format_size(mib - 1), "1 MiB");
  EXPECT_EQ(format_size(1536 * mib), "1.5 GiB");
  EXPECT_EQ(format_size(UINT64_MAX), "16384 PiB");
}

TEST(Duration, TakesUnitsSumsAndBareSeconds) {
  EXPECT_EQ(parse_duration("250ms").value(), 250ms);
  EXPECT_EQ(parse_duration("0").value(), 0s);
  EXPECT_EQ(parse_duration("0.25").value(), 250ms);
  EXPECT_EQ(parse_duration("1h30m").value(), 90min);
  EXPECT_EQ(parse_duration(" 1 Hour 30 min ").value(), 90min);
  EXPECT_EQ(parse_duration("7d").value(), 168h);
}

TEST(Duration, RefusesWhatIsAmbiguousOrOverflows) {
  for (const char* text : {"", "s", "-1s", "1h30", "1 month", "1,5s", "36501d", "36500d1ms",
                           "99999999999999999999s"}) {
    EXPECT_FALSE(parse_duration(text)) << text;
  }
}

TEST(Duration, PrintsWhatParsesBack) {
  EXPECT_EQ(format_duration(90s), "90s");
  EXPECT_EQ(format_duration(600s), "10m");
  for (const Duration duration : {0ms, 1ms, 1500ms, Duration(36h), Duration(48h)}) {
    EXPECT_EQ(parse_duration(format_duration(duration)).value(), duration);
  }
}

}  // namespace
}  // namespace mm
