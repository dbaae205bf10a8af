#pragma once

#include <functional>
#include <thread>

#include "common/clock.h"

namespace mm {

// False if a stop was requested before `until`.
bool sleep_unless_stopped(const std::stop_token& stop, Instant until);

// A thread that runs a task at once and then after every pause, until the object is destroyed.
class Periodic {
 public:
  Periodic(Duration pause, std::function<void(const std::stop_token&)> task);

 private:
  std::jthread thread_;
};

}  // namespace mm
