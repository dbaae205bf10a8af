#include "common/async_event.h"

#include <boost/asio/post.hpp>

#include "common/completion.h"

namespace mm {

struct AsyncEvent::Waiter {
  Waiter(const Executor& executor, Instant deadline) : timer(executor, deadline) {}

  Timer timer;
  bool woken = false;
};

// A waiter's entry in the list, which is removed however the wait ends.
class AsyncEvent::Place {
 public:
  Place(AsyncEvent& event, std::shared_ptr<Waiter> waiter) : event_(event) {
    const std::scoped_lock lock(event_.mutex_);
    position_ = event_.waiters_.insert(event_.waiters_.end(), std::move(waiter));
  }
  Place(const Place&) = delete;
  ~Place() {
    const std::scoped_lock lock(event_.mutex_);
    event_.waiters_.erase(position_);
  }

 private:
  AsyncEvent& event_;
  std::list<std::shared_ptr<Waiter>>::iterator position_;
};

void AsyncEvent::notify() {
  ++epoch_;
  const std::scoped_lock lock(mutex_);
  for (const std::shared_ptr<Waiter>& waiter : waiters_) {
    if (std::exchange(waiter->woken, true)) continue;
    // A timer may be touched only by its own thread.
    asio::post(waiter->timer.get_executor(), [waiter] { waiter->timer.cancel(); });
  }
}

Task<> AsyncEvent::wait(Epoch seen, Instant deadline) {
  const Executor executor = co_await asio::this_coro::executor;
  const auto waiter = std::make_shared<Waiter>(executor, deadline);
  const Place place(*this, waiter);
  if (epoch() == seen) co_await waiter->timer.async_wait(as_values);
}

}  // namespace mm
