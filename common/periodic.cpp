#include "common/periodic.h"

#include <spdlog/spdlog.h>

#include <condition_variable>
#include <mutex>

namespace mm {

bool sleep_unless_stopped(const std::stop_token& stop, Instant until) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any().wait_until(lock, stop, until, [] { return false; });
  return !stop.stop_requested();
}

Periodic::Periodic(Duration pause, std::function<void(const std::stop_token&)> task)
    : thread_([pause, task = std::move(task)](const std::stop_token& stop) {
        for (bool goes_on = true; goes_on; goes_on = sleep_unless_stopped(stop, now() + pause)) {
          try {
            task(stop);
          } catch (const std::exception& exception) {
            spdlog::error("a chore ended early: {}", exception.what());
          }
        }
      }) {}

}  // namespace mm
