#pragma once

#include <chrono>
#include <functional>
#include <memory>

#include "common/clock.h"

namespace mm::test {

// The deadline of every wait. Only a failing test reaches it, so it can suit the slowest machine.
constexpr std::chrono::seconds patience{25};

// Asks until the answer is yes. False if that takes too long.
[[nodiscard]] bool eventually(const std::function<bool()>& holds);

// Holds an origin at one point of its script until the test lets it go on. Copies are one gate.
class Gate {
 public:
  Gate();

  void open() const;

  // Waits until someone has come to the gate.
  [[nodiscard]] bool reached() const;

  // True once the gate is open; false if it is still shut after `limit`.
  [[nodiscard]] bool pass_within(Duration limit) const;

 private:
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace mm::test
