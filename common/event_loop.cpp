#include "common/event_loop.h"

#include <boost/asio/co_spawn.hpp>
#include <boost/asio/executor_work_guard.hpp>

#include "common/completion.h"

namespace mm {

EventLoop::EventLoop() {
  // Asio opens its descriptors for the first timer. Later there may be none, and no wait may fail.
  const Timer first(context_.get_executor());
  thread_ = std::thread([this] {
    const auto keep_running = asio::make_work_guard(context_);
    context_.run();
  });
}

EventLoop::~EventLoop() { stop(); }

void EventLoop::stop() {
  context_.stop();
  if (thread_.joinable()) thread_.join();
}

void run_here(Task<> task) {
  asio::io_context context(1);
  asio::co_spawn(context.get_executor(), std::move(task), [&](const std::exception_ptr& thrown) {
    context.stop();
    if (thrown) std::rethrow_exception(thrown);
  });
  context.run();
}

}  // namespace mm
