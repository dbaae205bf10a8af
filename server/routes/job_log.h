#pragma once

#include <condition_variable>
#include <functional>
#include <map>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "common/clock.h"
#include "server/policy/unused_entries.h"
#include "server/routes/outcome_totals.h"
#include "server/routes/problem.h"

namespace mm {

// What became of the requests of `run`'s job. It is in memory and has no limit, so that no problem
// can be lost, and it outlives the server, so that it can be read when every request has ended.
class JobLog {
 public:
  // Returns the flags, such as " --map FILE", that a command needs to fix a problem with the URL.
  using Flags = std::function<std::string(std::string_view url)>;

  explicit JobLog(Flags flags) : flags_(std::move(flags)) {}

  // Counts a request as running for as long as it lives. The log may be null.
  class Running {
   public:
    explicit Running(JobLog* log);
    Running(const Running&) = delete;
    ~Running();

   private:
    JobLog* log_;
  };

  void count(const RequestContext& context);
  // For what the mirror has read on a request's behalf, such as a pack.
  void note_use(const std::string& url);
  void note_reply(const std::string& name);
  // Returns the remedy, with the whole command in it.
  std::string note(Problem problem);

  // A client can exit as soon as it has its last byte, which is before its request is counted.
  void wait_until_idle(Instant deadline);
  // A download that fails from now on was only cut short by the job's end, and is not a Problem.
  void note_job_ended();

  [[nodiscard]] OutcomeTotals totals() const;
  [[nodiscard]] Requested requested() const;
  // By URL.
  [[nodiscard]] std::vector<Problem> problems() const;

 private:
  const Flags flags_;
  mutable std::mutex mutex_;
  std::condition_variable became_idle_;
  std::size_t running_ = 0;
  bool has_job_ended_ = false;
  OutcomeTotals totals_{};
  Requested requested_;
  std::map<std::string, std::vector<Problem>> problems_;
};

}  // namespace mm
