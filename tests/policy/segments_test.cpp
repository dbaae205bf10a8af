#include "server/policy/segments.h"

#include <gtest/gtest.h>

#include "common/units.h"

namespace mm {
namespace {

TEST(StretchesOf, CutsHolesWhereConnectionsAre) {
  const std::vector<ByteRange> holes = {{10, 50}, {60, 100}};
  const std::vector<std::uint64_t> fronts = {80, 10, 55};

  EXPECT_EQ(stretches_of(holes, fronts),
            (std::vector<Stretch>{{{10, 50}, true}, {{60, 80}, false}, {{80, 100}, true}}));
}

TEST(RangeForReader, IsOnlyForOneThatIsFarAhead) {
  const std::vector<Stretch> stretches = {{{0, gib}, true}};

  EXPECT_EQ(range_for_reader(stretches, kib, 0), std::nullopt);
  EXPECT_EQ(range_for_reader(stretches, 500 * mib, 0), (ByteRange{500 * mib, gib}));
}

}  // namespace
}  // namespace mm
