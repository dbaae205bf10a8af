#pragma once

#include <map>
#include <mutex>
#include <string>
#include <utility>

#include "server/mirror/serve/request_context.h"
#include "server/store/failures.h"
#include "server/store/store.h"

namespace mm {

// Keeps why requests have failed or were denied, and writes that to the catalog in batches.
class FailureLog {
 public:
  explicit FailureLog(Store& store) : store_(store) {}

  // Ignores the client's own mistakes, and the calls of the admin API.
  void note(const RequestContext& context, const Error& error);
  // Blocks.
  Result<void> flush();

 private:
  Store& store_;
  std::mutex flushing_;
  std::mutex mutex_;
  std::map<std::pair<std::string, std::string>, failures::Failure> pending_;  // By job and key.
};

}  // namespace mm
