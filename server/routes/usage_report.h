#pragma once

#include <compare>
#include <mutex>
#include <set>
#include <string>
#include <string_view>

#include "common/result.h"
#include "common/task.h"
#include "server/mirror/visit.h"
#include "server/routes/services.h"

// A child mirror tells its parent what its jobs have used, since its own hits never reach the
// parent. Names travel as digests, so the parent recognises what it maps and learns no other URL.
namespace mm {

constexpr std::string_view usage_path = "/usage";

// The child's side.
class UsageReport {
 public:
  explicit UsageReport(const Uplink& uplink) : uplink_(uplink) {}

  void note(const Visit& visit);
  // Blocks. What a parent does not take is dropped, since no job depends on it.
  void send();

 private:
  struct Use {
    std::string job;
    std::string name;
    std::string sha256;  // Empty if it is not known.

    auto operator<=>(const Use&) const = default;
  };

  const Uplink& uplink_;
  std::mutex mutex_;
  std::set<Use> pending_;
};

// The parent's side.
Task<Result<void>> serve_usage(const Services& services, Visit& visit);

}  // namespace mm
