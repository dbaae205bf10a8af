#pragma once

#include <functional>
#include <thread>

#include "common/clock.h"

namespace mm {

// False if the stop came first.
bool sleep_unless_stopped(const std::stop_token& stop, Instant until);

// A thread that does a chore at once and then after every pause, until the object goes.
class Periodic {
 public:
  Periodic(Duration pause, std::function<void(const std::stop_token&)> task);

 private:
  std::jthread thread_;
};

}  // namespace mm
