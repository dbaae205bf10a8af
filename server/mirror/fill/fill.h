#pragma once

#include "server/mirror/fill/fill_spec.h"
#include "server/mirror/fill/in_flight_body.h"

namespace mm {

// The fetch of one order, as those who wait for it see it. It belongs to none of them, and may
// go through several drafts.
class Fill {
 public:
  struct State {
    std::shared_ptr<InFlightBody> in_flight;  // Null until one has begun to look like the file.
    bool is_page = false;  // The in-flight body is a page, which is relayed and not stored.
    std::optional<Error> failed_attempt;  // The latest, while it is still trying.
    std::optional<Result<void>> outcome;
  };

  explicit Fill(FillSpec spec) : spec_(std::move(spec)) {}

  [[nodiscard]] const FillSpec& spec() const { return spec_; }
  [[nodiscard]] Instant began() const { return began_; }
  [[nodiscard]] State state() const;
  [[nodiscard]] AsyncEvent& changes() { return changes_; }

  // The state once there is an outcome, or at the deadline.
  Task<State> wait(Instant deadline = Instant::max());

  void show(std::shared_ptr<InFlightBody> in_flight, bool is_page);
  void report(Error failed_attempt);
  void finish(Result<void> outcome);

 private:
  const FillSpec spec_;
  const Instant began_ = now();
  mutable std::mutex mutex_;
  State state_;
  AsyncEvent changes_;
};

}  // namespace mm
