#pragma once

#include <array>
#include <atomic>
#include <deque>
#include <random>

#include "tests/support/client.h"
#include "tests/support/origin.h"

namespace mm::soak {

// How a file is protected, which decides what the origin may do to it.
enum class Kind : std::uint8_t {
  steady,     // Nothing but framing and validators.
  changing,   // It swaps between two versions that differ only at their ends.
  announced,  // It comes with its hash, and sometimes with a flipped bit.
  pinned,     // The same, but the hash is in the map.
  added,      // It was added over the API, and upstream has had other bytes since.
};

struct Specimen {
  Kind kind = Kind::steady;
  std::string path;
  std::array<std::string, 2> versions;
  std::string digest;
  unsigned validators = 0;  // Strong, weak or none.
  mutable std::atomic<std::size_t> cuts = 0;

  [[nodiscard]] std::string url() const { return "http://zoo.test" + path; }
};

// The files, and an origin that misbehaves in about every third answer.
class Zoo {
 public:
  explicit Zoo(unsigned seed);

  [[nodiscard]] test::Origin& origin() { return origin_; }
  [[nodiscard]] const std::deque<Specimen>& files() const { return files_; }
  [[nodiscard]] test::Json url_map() const;
  [[nodiscard]] std::size_t answers() const { return answers_; }
  [[nodiscard]] std::size_t faults() const { return faults_; }

  // Until this, it is honest.
  void turn_hostile() { is_hostile_ = true; }

 private:
  void answer(test::Exchange& exchange, const Specimen& file);

  const unsigned seed_;
  std::deque<Specimen> files_;
  std::atomic<bool> is_hostile_ = false;
  std::atomic<std::size_t> answers_ = 0;
  std::atomic<std::size_t> faults_ = 0;
  test::Origin origin_;  // Last, so that its threads end first.
};

}  // namespace mm::soak
