#include "common/workers.h"

#include <unistd.h>

#include <boost/asio/post.hpp>
#include <boost/asio/thread_pool.hpp>

#include "common/async_event.h"

namespace mm {

Workers::Workers(unsigned threads, int niceness)
    : pool_(std::make_unique<asio::thread_pool>(threads)), niceness_(niceness) {}

Workers::~Workers() = default;

void Workers::stop() {
  pool_->stop();
  pool_->join();
}

Task<> Workers::execute(const std::function<void()>& job) {
  struct Call {
    AsyncEvent done;
    std::exception_ptr thrown;
  };
  const auto call = std::make_shared<Call>();
  const AsyncEvent::Epoch before = call->done.epoch();
  asio::post(*pool_, [call, &job, niceness = niceness_] {
    // On Linux, each thread has its own niceness.
    [[maybe_unused]] thread_local const int adopted = ::nice(niceness);
    try {
      job();
    } catch (...) {
      call->thrown = std::current_exception();
    }
    call->done.notify();
  });
  co_await call->done.wait(before);
  if (call->thrown) std::rethrow_exception(call->thrown);
}

}  // namespace mm
