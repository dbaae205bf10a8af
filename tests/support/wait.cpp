#include "tests/support/wait.h"

#include <algorithm>
#include <condition_variable>
#include <mutex>
#include <thread>
#include <utility>

namespace mm::test {

bool eventually(const std::function<bool()>& holds) {
  const Instant deadline = now() + patience;
  for (Duration pause = 1ms; !holds(); pause = std::min(2 * pause, Duration(25))) {
    if (now() > deadline) return false;
    std::this_thread::sleep_for(pause);
  }
  return true;
}

struct Gate::State {
  std::mutex mutex;
  std::condition_variable changed;
  bool open = false;
  bool reached = false;
};

Gate::Gate() : state_(std::make_shared<State>()) {}

void Gate::open() const {
  const std::scoped_lock lock(state_->mutex);
  state_->open = true;
  state_->changed.notify_all();
}

bool Gate::reached() const {
  std::unique_lock lock(state_->mutex);
  return state_->changed.wait_for(lock, patience, [this] { return state_->reached; });
}

bool Gate::pass_within(Duration limit) const {
  std::unique_lock lock(state_->mutex);
  if (!std::exchange(state_->reached, true)) state_->changed.notify_all();
  return state_->changed.wait_for(lock, limit, [this] { return state_->open; });
}

}  // namespace mm::test
