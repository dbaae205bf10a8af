#include "common/wakeup.h"

#include <boost/asio/post.hpp>

#include "common/completion.h"

namespace mm {

struct Wakeup::Waiter {
  Waiter(const Executor& executor, Instant deadline) : timer(executor, deadline) {}

  Timer timer;
  bool woken = false;
};

// A place in the list, which is given up however the wait ends.
class Wakeup::Place {
 public:
  Place(Wakeup& wakeup, std::shared_ptr<Waiter> waiter) : wakeup_(wakeup) {
    const std::scoped_lock lock(wakeup_.mutex_);
    position_ = wakeup_.waiters_.insert(wakeup_.waiters_.end(), std::move(waiter));
  }
  Place(const Place&) = delete;
  ~Place() {
    const std::scoped_lock lock(wakeup_.mutex_);
    wakeup_.waiters_.erase(position_);
  }

 private:
  Wakeup& wakeup_;
  std::list<std::shared_ptr<Waiter>>::iterator position_;
};

void Wakeup::notify() {
  ++epoch_;
  const std::scoped_lock lock(mutex_);
  for (const std::shared_ptr<Waiter>& waiter : waiters_) {
    if (std::exchange(waiter->woken, true)) continue;
    // A timer may be touched only by its own thread.
    asio::post(waiter->timer.get_executor(), [waiter] { waiter->timer.cancel(); });
  }
}

Task<> Wakeup::wait(Epoch seen, Instant deadline) {
  const Executor executor = co_await asio::this_coro::executor;
  const auto waiter = std::make_shared<Waiter>(executor, deadline);
  const Place place(*this, waiter);
  if (epoch() == seen) co_await waiter->timer.async_wait(as_values);
}

}  // namespace mm
