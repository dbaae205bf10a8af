#pragma once

#include <mutex>

#include "server/mirror/serve/request_context.h"
#include "server/routes/request_target.h"
#include "server/routes/services.h"

namespace mm {

// /metrics and /readyz.
class Monitoring {
 public:
  explicit Monitoring(const Services& services) : services_(services) {}

  static bool has_route(std::string_view path) { return path == "/metrics" || path == "/readyz"; }
  Task<Result<void>> serve(RequestContext& context, const RequestTarget& address);

  // For a request that has ended. Without an error, it neither locks nor allocates.
  static void count(const RequestContext& context, const Error* error);

 private:
  // Both block.
  bool is_ready();
  std::string metrics_text();

  const Services& services_;
  std::mutex mutex_;
  Instant next_check_;
  bool was_ready_ = true;
};

}  // namespace mm
