#pragma once

#include <atomic>
#include <map>
#include <mutex>
#include <optional>

#include "common/clock.h"
#include "common/result.h"
#include "common/sha256.h"

namespace mm {

// Whether a component works, and if not, why. Each change is logged once. Thread-safe.
class Health {
 public:
  // `subject` starts a sentence.
  explicit Health(std::string_view subject) : subject_(subject) {}

  void note(const Result<void>& outcome);
  // Stops the logging. For shutdown, when every call fails.
  void mute() { is_hushed_ = true; }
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
  // `etag` is the bad object's ETag if known, or an empty string for a missing object.
  void add(const Sha256& sha256, std::optional<std::string> etag = std::nullopt);
  // Clears the bad mark if the object has been replaced.
  void note_seen(const Sha256& sha256, const std::string& etag);
  void remove(const Sha256& sha256);
  // True if the blob must be uploaded again.
  [[nodiscard]] bool has(const Sha256& sha256) const;
  // True while the blob is not to be read, so that a client's retry goes upstream.
  [[nodiscard]] bool is_in_backoff(const Sha256& sha256) const;

 private:
  struct BadBlob {
    Instant since;
    std::optional<std::string> etag;
  };

  mutable std::mutex mutex_;
  std::map<Sha256, BadBlob> bad_;
};

}  // namespace mm
