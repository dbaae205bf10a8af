#pragma once

#include <condition_variable>
#include <mutex>
#include <thread>

#include "server/bucket/aws_config.h"
#include "server/upstream/blocking_http_client.h"

namespace mm {

// The keys that sign requests to the bucket. Thread-safe.
class Keyring {
 public:
  Keyring(aws::Config config, BlockingHttpClient& http) : config_(std::move(config)), http_(http) {}

  // Returns valid keys, and renews in the background those about to expire. Blocks only while no
  // keys are valid, and after the first call for a few seconds at most.
  Result<Signing> fresh();
  // The latest keys, even if they have expired.
  [[nodiscard]] Signing current() const;

 private:
  Result<aws::Keys> obtain(const std::stop_token& stop);
  void renew(const std::stop_token& stop);
  // Call these two with the mutex held.
  [[nodiscard]] bool keys_last(Duration margin) const;
  [[nodiscard]] Signing signing() const;

  const aws::Config config_;
  BlockingHttpClient& http_;
  mutable std::mutex mutex_;
  std::condition_variable renewed_;
  std::optional<aws::Keys> keys_;
  std::optional<Instant> renewing_since_;
  std::optional<Instant> last_attempt_;
  Error failure_;
  std::jthread renewal_;  // Declared last, so that the thread ends before the members it uses.
};

}  // namespace mm
