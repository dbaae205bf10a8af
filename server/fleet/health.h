#pragma once

#include <atomic>
#include <map>
#include <mutex>
#include <optional>

#include "common/clock.h"
#include "common/result.h"
#include "common/sha256.h"

namespace mm {

// Whether something works, and if not, why. Each change is logged once. Any thread may call it.
class Health {
 public:
  // `subject` starts a sentence.
  explicit Health(std::string_view subject) : subject_(subject) {}

  void note(const Result<void>& outcome);
  // For shutting down, when everything fails.
  void hush() { is_hushed_ = true; }
  [[nodiscard]] Result<void> state() const;

 private:
  const std::string_view subject_;
  std::atomic<bool> is_hushed_ = false;
  mutable std::mutex mutex_;
  Result<void> state_;
};

// Blobs in the bucket that have failed their check, or are missing.
class BadBlobs {
 public:
  // With the ETag of the bad object, if that is known; empty for one that is missing.
  void add(const Sha256& sha256, std::optional<std::string> etag = std::nullopt);
  // Clears it if the object is another by now.
  void note_seen(const Sha256& sha256, const std::string& etag);
  void remove(const Sha256& sha256);
  // It is to be uploaded again.
  [[nodiscard]] bool has(const Sha256& sha256) const;
  // It is not read for a while, so that a client that tries again gets upstream's.
  [[nodiscard]] bool is_shunned(const Sha256& sha256) const;

 private:
  struct BadBlob {
    Instant since;
    std::optional<std::string> etag;
  };

  mutable std::mutex mutex_;
  std::map<Sha256, BadBlob> suspicions_;
};

}  // namespace mm
