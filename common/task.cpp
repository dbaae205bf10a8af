#include "common/task.h"

#include <spdlog/spdlog.h>

#include <boost/asio/co_spawn.hpp>
#include <boost/asio/post.hpp>

#include "common/completion.h"

namespace mm {

void spawn(const Executor& executor, Task<> task) {
  asio::co_spawn(executor, std::move(task), [](const std::exception_ptr& thrown) {
    try {
      if (thrown) std::rethrow_exception(thrown);
    } catch (const std::exception& exception) {
      spdlog::error("a task ended early: {}", exception.what());
    }
  });
}

Task<> sleep_until(Instant time) {
  const Executor executor = co_await asio::this_coro::executor;
  Timer timer(executor, time);
  co_await timer.async_wait(as_values);
}

Task<> yield() { co_await asio::post(use_task); }

Task<Executor> this_executor() { co_return co_await asio::this_coro::executor; }

}  // namespace mm
