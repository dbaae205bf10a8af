#pragma once

#include <condition_variable>
#include <mutex>
#include <thread>

#include "server/bucket/aws_config.h"
#include "server/upstream/blocking_http_client.h"

namespace mm {

// The keys that sign requests to the bucket. Any thread may call it.
class Keyring {
 public:
  Keyring(aws::Config config, BlockingHttpClient& caller)
      : config_(std::move(config)), http_(caller) {}

  // Keys that are about to expire are renewed in the background. It blocks only while there are
  // none that work, and after the first time for a few seconds at most.
  Result<Signing> fresh();
  // The latest, whether or not they still work.
  [[nodiscard]] Signing current() const;

 private:
  Result<aws::Keys> obtain(const std::stop_token& stop);
  void renew(const std::stop_token& stop);
  // Both need the mutex.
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
  std::jthread renewal_;  // Last, so that it ends before what it uses.
};

}  // namespace mm
