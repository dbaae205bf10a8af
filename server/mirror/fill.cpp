#include "server/mirror/fill.h"

namespace mm {

Fill::State Fill::state() const {
  const std::scoped_lock lock(mutex_);
  return state_;
}

Task<Fill::State> Fill::wait(Instant deadline) {
  while (true) {
    const Wakeup::Epoch seen = changes_.epoch();
    State current = state();
    if (current.outcome || now() >= deadline) co_return current;
    co_await changes_.wait(seen, deadline);
  }
}

void Fill::show(std::shared_ptr<Draft> draft, bool is_page) {
  const std::scoped_lock lock(mutex_);
  state_.draft = std::move(draft);
  state_.is_page = is_page;
  changes_.notify();
}

void Fill::report(Error setback) {
  const std::scoped_lock lock(mutex_);
  state_.setback = std::move(setback);
  changes_.notify();
}

void Fill::finish(Result<void> outcome) {
  const std::scoped_lock lock(mutex_);
  if (state_.draft) state_.draft->fail(Errc::broken_off);
  state_.outcome = std::move(outcome);
  changes_.notify();
}

}  // namespace mm
