#pragma once

#include <optional>
#include <vector>

#include "common/clock.h"
#include "common/result.h"

namespace mm {

// Whether an error with this code may go away if the source is asked again.
bool is_transient(Errc code);

// How one attempt at a source failed.
struct AttemptFailure {
  Error error;
  std::optional<Instant> progress;  // When the attempt last brought new bytes, if it did.
  std::optional<Duration> retry_after;
  // The error may be transient: a redirect's link expired, or a bad join caused a wrong hash.
  bool may_be_transient = false;
  bool is_final = false;  // Do not retry, even after a transient error.
  // The failure of a parent or a bucket says nothing about the file, and is not waited out.
  bool is_cache_tier = false;
  bool may_be_last_copy = false;  // If so, a source that fails quickly is still tried twice more.
};

// Chooses the source to try next, and when, until every one has been given up.
class Retries {
 public:
  struct NextAttempt {
    std::size_t source = 0;
    Instant not_before;
  };

  // A source is tried until `window` has passed without progress.
  Retries(std::size_t sources, Duration window, Instant now);

  [[nodiscard]] std::optional<NextAttempt> next() const;
  void note(std::size_t source, const AttemptFailure& failed_attempt, Instant now);
  void defer(std::size_t source, Instant until);

  // The error to report once next() is empty.
  [[nodiscard]] Error verdict() const;

 private:
  struct Record {
    Instant not_before;
    Error error;
    int failures = 0;        // Failures since the last progress.
    int second_chances = 0;  // Retries after errors that would otherwise be final.
    bool given_up = false;
    bool is_cache_tier = false;
  };

  std::vector<Record> records_;
  std::optional<std::size_t> productive_;
  Duration window_;
  Instant last_progress_;
};

}  // namespace mm
