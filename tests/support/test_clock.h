#pragma once

#include <filesystem>
#include <thread>

#include "common/clock.h"

namespace mm::test {

// A file that says how far the clock of a mirror is ahead. The test and the mirror both map it.
class TestClock {
 public:
  static constexpr const char* variable = "TEST_CLOCK_FILE";

  explicit TestClock(const std::filesystem::path& file);
  TestClock(const TestClock&) = delete;
  ~TestClock();

  [[nodiscard]] const std::atomic<Duration>& skipped() const { return *skipped_; }
  // What the mirror's clock shows.
  [[nodiscard]] Instant now() const { return mm::now() + skipped_->load(); }
  void skip(Duration time);
  // From now on, a minute passes in about a second.
  void fast_forward();

 private:
  std::atomic<Duration>* skipped_;
  std::jthread skipper_;
};

}  // namespace mm::test
