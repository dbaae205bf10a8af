#pragma once

#include <compare>
#include <mutex>
#include <set>
#include <string>
#include <string_view>

#include "common/result.h"
#include "common/task.h"
#include "server/mirror/serve/request_context.h"
#include "server/routes/services.h"

// A child mirror tells its parent what its jobs have used, since its own hits never reach the
// parent. Names travel as digests, so the parent recognises what it maps and learns no other URL.
namespace mm {

constexpr std::string_view usage_path = "/usage";

// The child's side.
class UsageReport {
 public:
  explicit UsageReport(const UpstreamConfig& upstream_config) : upstream_config_(upstream_config) {}

  void note(const RequestContext& context);
  // Blocks. What a parent does not take is dropped, since no job depends on it.
  void send();

 private:
  struct Use {
    std::string job;
    std::string name;
    std::string sha256;  // Empty if it is not known.

    auto operator<=>(const Use&) const = default;
  };

  const UpstreamConfig& upstream_config_;
  std::mutex mutex_;
  std::set<Use> pending_;
};

// The parent's side.
Task<Result<void>> serve_usage(const Services& services, RequestContext& context);

}  // namespace mm
