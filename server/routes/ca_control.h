#pragma once

#include <string>

#include "common/clock.h"
#include "common/result.h"

namespace mm {

// The CA operations that routes need.
class CaControl {
 public:
  static constexpr Duration warning_period = 90 * 24h;

  virtual ~CaControl() = default;

  // What clients must trust, as PEM.
  [[nodiscard]] virtual std::string roots() const = 0;
  [[nodiscard]] virtual Time expires() const = 0;
  // Signs with a new CA from now on, and keeps the old one among the roots. Blocks.
  virtual Result<void> rotate() = 0;
};

}  // namespace mm
