// Linked with the program's own main(), this gives a modelmirror whose clock a test can move.

#include <cstdlib>

#include "tests/support/test_clock.h"

namespace {

// It is never destroyed, since the clock is read until the process ends.
[[maybe_unused]] const mm::test::TestClock* const injected = [] {
  const auto* clock = new mm::test::TestClock(std::getenv(mm::test::TestClock::variable));
  mm::Clock::skipped = &clock->skipped();
  return clock;
}();

}  // namespace
