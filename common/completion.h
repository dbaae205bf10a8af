#pragma once

#include <boost/asio/as_tuple.hpp>
#include <boost/asio/basic_waitable_timer.hpp>
#include <boost/asio/use_awaitable.hpp>

#include "common/task.h"

namespace mm {

// A clock that may skip ahead has to be looked at often.
struct WaitTraits {
  static Clock::duration to_wait_duration(Clock::duration left) {
    return Clock::skipped != nullptr ? std::min<Clock::duration>(left, 2ms) : left;
  }
};
using Timer = asio::basic_waitable_timer<Clock, WaitTraits, Executor>;

// Completion tokens for a Task. The second returns errors rather than throwing them.
inline constexpr asio::use_awaitable_t<Executor> use_task;
inline constexpr asio::as_tuple_t<asio::use_awaitable_t<Executor>> as_values;

}  // namespace mm
