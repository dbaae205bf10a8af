#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <vector>

#include "config/settings.h"
#include "server/policy/upstream_errors.h"
#include "server/upstream/signing.h"

namespace mm {

// Blocking requests that fit in memory, to a service that the operator has named. The service may
// be at any address, and connections are reused. Thread-safe.
class BlockingHttpClient {
 public:
  struct Message {
    std::string method = "GET";
    std::string url;
    Headers headers;
    std::string_view body;
    Signing signing;
    Duration timeout = 3s;  // For the next byte, either way.
  };

  struct Reply {
    int status = 0;
    Headers headers;
    std::string body;
  };

  explicit BlockingHttpClient(UpstreamSettings settings) : settings_(std::move(settings)) {}

  // Errc::timeout after a silence, and Errc::unreachable for any other lack of an answer.
  Result<Reply> call(const Message& message);
  // Makes every call fail within a second, now and later.
  void cancel() { is_cancelled_ = true; }

 private:
  using Handle = std::unique_ptr<void, void (*)(void*)>;

  Handle borrow();
  void give_back(Handle handle);

  const UpstreamSettings settings_;
  std::atomic<bool> is_cancelled_ = false;
  std::mutex mutex_;
  std::vector<Handle> idle_;
};

}  // namespace mm
