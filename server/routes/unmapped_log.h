#pragma once

#include <mutex>

#include "common/text.h"
#include "server/store/activity.h"
#include "server/store/store.h"

namespace mm {

// Counts requests for unmapped URLs, and writes the counts to the catalog in batches.
class UnmappedLog {
 public:
  explicit UnmappedLog(Store& store) : store_(store) {}

  void note(const std::string& key, bool refused);
  // Blocks.
  Result<void> flush();

 private:
  Store& store_;
  std::mutex flushing_;
  std::mutex mutex_;
  TextMap<activity::Unmapped> pending_;
};

}  // namespace mm
