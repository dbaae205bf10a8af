#pragma once

#include "server/mirror/draft.h"
#include "server/mirror/order.h"

namespace mm {

// The fetch of one order, as those who wait for it see it. It belongs to none of them, and may
// go through several drafts.
class Fill {
 public:
  struct State {
    std::shared_ptr<Draft> draft;  // Null until one has begun to look like the file.
    bool is_page = false;          // The draft is a page, which is relayed and not stored.
    std::optional<Error> setback;  // The latest, while it is still trying.
    std::optional<Result<void>> outcome;
  };

  explicit Fill(Order order) : order_(std::move(order)) {}

  [[nodiscard]] const Order& order() const { return order_; }
  [[nodiscard]] Instant began() const { return began_; }
  [[nodiscard]] State state() const;
  [[nodiscard]] Wakeup& changes() { return changes_; }

  // The state once there is an outcome, or at the deadline.
  Task<State> wait(Instant deadline = Instant::max());

  void show(std::shared_ptr<Draft> draft, bool is_page);
  void report(Error setback);
  void finish(Result<void> outcome);

 private:
  const Order order_;
  const Instant began_ = now();
  mutable std::mutex mutex_;
  State state_;
  Wakeup changes_;
};

}  // namespace mm
