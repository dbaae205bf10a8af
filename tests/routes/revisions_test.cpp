#include "server/routes/driver/revisions.h"

#include <gtest/gtest.h>

namespace mm::driver {
namespace {

constexpr Instant first_request = Instant() + 1h;

TEST(Revisions, ALabelStartsAnewAfterAPause) {
  Revisions revisions(Role::server);
  EXPECT_EQ(revisions.hold("job", "main", "old", first_request), "old");
  EXPECT_EQ(revisions.hold("job", "main", "new", first_request + 10min), "old");
  EXPECT_EQ(revisions.hold("job", "main", "new", first_request + 21min), "new");
}

TEST(Revisions, ALabelThatNeverPausesStillSeesANewCommit) {
  Revisions revisions(Role::server);
  revisions.hold("job", "main", "old", first_request);
  for (Duration age = 5min; age <= 6h; age += 5min) {
    ASSERT_EQ(revisions.commit_of("job", "main", first_request + age), "old");
  }
  EXPECT_EQ(revisions.commit_of("job", "main", first_request + 6h + 1min), std::nullopt);
}

TEST(Revisions, RunIsOneJobWhateverItsLabelsAndPauses) {
  Revisions revisions(Role::job);
  revisions.hold("", "main", "old", first_request);
  EXPECT_EQ(revisions.commit_of("other", "main", first_request + 100h), "old");
}

}  // namespace
}  // namespace mm::driver
