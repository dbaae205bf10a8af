#include "tests/support/test_clock.h"

#include <fcntl.h>
#include <sys/mman.h>

#include "tests/support/descriptor.h"

namespace mm::test {

TestClock::TestClock(const std::filesystem::path& file) {
  const Descriptor opened(
      checked(::open(file.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600), "open"));
  checked(::ftruncate(opened.get(), sizeof *skipped_), "ftruncate");
  void* const mapped =
      ::mmap(nullptr, sizeof *skipped_, PROT_READ | PROT_WRITE, MAP_SHARED, opened.get(), 0);
  checked(mapped == MAP_FAILED ? -1 : 0, "mmap");
  skipped_ = static_cast<std::atomic<Duration>*>(mapped);
}

TestClock::~TestClock() {
  skipper_ = {};
  ::munmap(skipped_, sizeof *skipped_);
}

void TestClock::skip(Duration time) {
  for (Duration seen = *skipped_; !skipped_->compare_exchange_weak(seen, seen + time);) {
  }
}

void TestClock::fast_forward() {
  skipper_ = std::jthread([this](const std::stop_token& stop) {
    for (; !stop.stop_requested(); skip(60ms)) std::this_thread::sleep_for(1ms);
  });
}

}  // namespace mm::test
