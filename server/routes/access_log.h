#pragma once

#include <memory>
#include <thread>

#include "common/clock.h"
#include "config/settings.h"
#include "server/mirror/serve/request_context.h"

namespace mm {

// One line a request. A thread of its own writes them, so that a slow reader of the log holds
// up no client; what does not fit in the backlog is counted and dropped.
class AccessLog {
 public:
  // Keeps no log if `fd` is negative.
  AccessLog(int fd, LogFormat format);
  AccessLog(const AccessLog&) = delete;
  ~AccessLog();

  void record(const RequestContext& context, Instant::duration took, std::string_view cause);

 private:
  struct Backlog;
  static void write_out(const std::shared_ptr<Backlog>& backlog, int fd, LogFormat format);

  const LogFormat format_;
  std::shared_ptr<Backlog> backlog_;
  std::thread writer_;
};

}  // namespace mm
