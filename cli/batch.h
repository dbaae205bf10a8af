#pragma once

#include "cli/admin_client.h"
#include "cli/progress.h"
#include "common/periodic.h"

namespace mm::cli {

constexpr Parameter parallel_parameter{"-j,--parallel", "COUNT",
                                       "How many files to work on at once (default 8)"};
Result<unsigned> parallelism(const Arguments& arguments);

// Shows the progress of the mirror's fills for as long as it lives.
class FillWatch {
 public:
  FillWatch(const AdminClient& admin, std::string label);
  void relabel(std::string label) { progress_.relabel(std::move(label)); }

 private:
  void poll();

  const AdminClient& admin_;
  Progress progress_;
  std::map<std::string, TransferState> running_;
  std::uint64_t ended_bytes_ = 0;
  Periodic poller_;
};

// Calls work(0) to work(count - 1) on several threads, and shows how far they are.
void in_parallel(const AdminClient& admin, std::size_t count, unsigned threads,
                 const std::function<void(std::size_t)>& work);

// The exit code of the more serious of two outcomes.
inline Exit worse(Exit a, Exit b) {
  return a == Exit::no || b == Exit::no ? Exit::no : std::max(a, b);
}

}  // namespace mm::cli
