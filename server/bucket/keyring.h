#pragma once

#include <mutex>

#include "server/bucket/aws_config.h"
#include "server/upstream/caller.h"

namespace mm {

// The keys that sign requests to the bucket. Any thread may call it.
class Keyring {
 public:
  Keyring(aws::Config config, Caller& caller) : config_(std::move(config)), caller_(caller) {}

  // Renews keys that are about to expire, which blocks.
  Result<Signing> fresh();
  // The last that fresh() gave.
  [[nodiscard]] Signing current() const;

 private:
  Result<aws::Keys> obtain();

  const aws::Config config_;
  Caller& caller_;
  std::timed_mutex renewing_;
  Instant next_attempt_;
  Error failure_;
  mutable std::mutex mutex_;
  std::optional<aws::Keys> keys_;
};

}  // namespace mm
