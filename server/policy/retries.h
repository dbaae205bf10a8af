#pragma once

#include <optional>
#include <vector>

#include "common/clock.h"
#include "common/result.h"

namespace mm {

// How one go at a source went wrong.
struct AttemptFailure {
  Error error;
  std::optional<Instant> progress;  // When it last brought new bytes, if it did.
  std::optional<Duration> retry_after;
  // A refusal behind a redirect may be a link that expired; a wrong hash may come from a bad join.
  bool may_be_passing = false;
  bool is_final = false;  // Whatever the error.
  // The failure of a parent or a bucket says nothing about the file, and is not waited out.
  bool is_cache_tier = false;
  bool may_be_last_copy = false;  // Then one that fails quickly is still asked twice more.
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

  // Why there is no next turn.
  [[nodiscard]] Error verdict() const;

 private:
  struct Record {
    Instant not_before;
    Error error;
    int strikes = 0;         // Setbacks since the last progress.
    int second_chances = 0;  // Taken after errors that would otherwise be final.
    bool given_up = false;
    bool is_cache_tier = false;
  };

  std::vector<Record> records_;
  std::optional<std::size_t> productive_;
  Duration window_;
  Instant last_progress_;
};

}  // namespace mm
