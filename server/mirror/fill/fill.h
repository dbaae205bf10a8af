#pragma once

#include "server/mirror/fill/fill_spec.h"
#include "server/mirror/fill/in_flight_body.h"

namespace mm {

// One running FillSpec, as seen by the requests that wait for it. No request owns the fill. A fill
// that starts over goes through several in-flight bodies.
class Fill {
 public:
  struct State {
    std::shared_ptr<const SourceResponse> response;  // The latest before the body began.
    std::shared_ptr<InFlightBody> in_flight;         // Null until a body looks like the file.
    bool is_page = false;  // The in-flight body is a page, which is relayed and not stored.
    std::optional<Error> failed_attempt;  // The latest failure, while the fill retries.
    bool is_waiting = false;              // Another process is fetching the file.
    std::optional<Result<void>> outcome;  // A fill that nobody wants may succeed and store nothing.
  };

  explicit Fill(FillSpec spec) : spec_(std::move(spec)) {}

  [[nodiscard]] const FillSpec& spec() const { return spec_; }
  [[nodiscard]] Instant began() const { return began_; }
  [[nodiscard]] State state() const;
  [[nodiscard]] AsyncEvent& changes() { return changes_; }

  // The state once there is an outcome, or at the deadline.
  Task<State> wait(Instant deadline = Instant::max());

  [[nodiscard]] Demand demand() const { return demand_; }
  void raise_demand(Demand demand);
  void cancel_if_unwanted();
  // Wakes the download, so that it plans its connections anew.
  [[nodiscard]] const std::shared_ptr<AsyncEvent>& replan() const { return replan_; }

  void show(SourceResponse response);
  void show(std::shared_ptr<InFlightBody> in_flight, bool is_page);
  void set_waiting(bool is_waiting);
  void report(Error failed_attempt);
  void finish(Result<void> outcome);

 private:
  const FillSpec spec_;
  const Instant began_ = now();
  mutable std::mutex mutex_;
  State state_;
  AsyncEvent changes_;
  std::atomic<Demand> demand_ = spec_.demand;
  const std::shared_ptr<AsyncEvent> replan_ = std::make_shared<AsyncEvent>();
};

}  // namespace mm
