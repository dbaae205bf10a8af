#pragma once

#include <boost/asio/awaitable.hpp>
#include <boost/asio/io_context.hpp>

#include "common/clock.h"

namespace mm {

namespace asio = boost::asio;

// One thread runs each io_context, and a coroutine stays on the one that it started on.
using Executor = asio::io_context::executor_type;

// g++ 12 destroys some temporaries of a co_await expression twice (GCC bug 99576), so a lambda
// or a braced value that owns something gets a name first. It also miscompiles a co_await in a
// condition, so the result gets a name too; scripts/lint looks for that.
template <class T = void>
using Task = asio::awaitable<T, Executor>;

// Runs a task that nobody awaits. An exception ends that task alone, and is logged.
void spawn(const Executor& executor, Task<> task);

Task<> sleep_until(Instant time);

// Lets everything else that is ready on this thread have a turn.
Task<> yield();

Task<Executor> this_executor();

}  // namespace mm
