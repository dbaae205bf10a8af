#pragma once

#include "common/clock.h"
#include "common/text.h"
#include "config/settings.h"

namespace mm {

// A `State` for each job. `run` is one job. `serve` knows a job only by its label and cannot see it
// end, so a label counts as a new job after a pause. The caller does the locking.
template <class State>
class JobTable {
 public:
  static constexpr Duration longest_pause = 10min;

  explicit JobTable(Role role) : is_one_job_(role == Role::job) {}

  [[nodiscard]] bool covers(std::string_view label) const { return is_one_job_ || !label.empty(); }

  // A label that has been in use for `longest_job` is taken to be shared by successive jobs.
  State& of(std::string_view label, Instant time, Duration longest_job) {
    const auto is_idle = [&](const Job& job) { return time > job.last_seen + longest_pause; };
    if (!is_one_job_ && time >= next_sweep_) {
      std::erase_if(jobs_, [&](const auto& item) { return is_idle(item.second); });
      next_sweep_ = time + 1min;
    }
    Job& job =
        jobs_.try_emplace(std::string(is_one_job_ ? "" : label), Job{time, time}).first->second;
    if (!is_one_job_ && (is_idle(job) || time > job.began + longest_job)) job = {time};
    job.last_seen = time;
    return job.state;
  }

 private:
  struct Job {
    Instant began;
    Instant last_seen;
    State state;
  };

  const bool is_one_job_;
  TextMap<Job> jobs_;
  Instant next_sweep_;
};

}  // namespace mm
