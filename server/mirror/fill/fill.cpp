#include "server/mirror/fill/fill.h"

namespace mm {

Fill::State Fill::state() const {
  const std::scoped_lock lock(mutex_);
  return state_;
}

Task<Fill::State> Fill::wait(Instant deadline) {
  while (true) {
    const AsyncEvent::Epoch seen = changes_.epoch();
    State current = state();
    if (current.outcome || now() >= deadline) co_return current;
    co_await changes_.wait(seen, deadline);
  }
}

void Fill::raise_demand(Demand demand) {
  const std::scoped_lock lock(mutex_);
  if (demand_ >= demand) return;
  demand_ = demand;
  replan_->notify();
}

void Fill::cancel_if_unwanted() {
  const std::scoped_lock lock(mutex_);
  if (demand_ == Demand::none) demand_ = Demand::cancelled;
  replan_->notify();
}

void Fill::show(SourceResponse response) {
  const std::scoped_lock lock(mutex_);
  state_.response = std::make_shared<SourceResponse>(std::move(response));
  changes_.notify();
}

void Fill::show(std::shared_ptr<InFlightBody> in_flight, bool is_page) {
  const std::scoped_lock lock(mutex_);
  state_.in_flight = std::move(in_flight);
  state_.is_page = is_page;
  changes_.notify();
}

void Fill::set_waiting(bool is_waiting) {
  {
    const std::scoped_lock lock(mutex_);
    state_.is_waiting = is_waiting;
  }
  changes_.notify();
}

void Fill::report(Error failed_attempt) {
  const std::scoped_lock lock(mutex_);
  state_.failed_attempt = std::move(failed_attempt);
  changes_.notify();
}

void Fill::finish(Result<void> outcome) {
  const std::scoped_lock lock(mutex_);
  if (state_.in_flight) state_.in_flight->fail(Errc::broken_off);
  state_.outcome = std::move(outcome);
  changes_.notify();
}

}  // namespace mm
