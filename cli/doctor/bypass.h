#pragma once

#include "cli/doctor/facts.h"

namespace mm::cli::doctor {

// What NO_PROXY has to cover, and what it must not.
struct Bypass {
  std::vector<std::string> direct;
  std::vector<std::string> mirrored;
};

// The findings share one fix, which keeps every harmless entry of both cases.
Findings check_bypass(const Environment& environment, const Bypass& bypass);

}  // namespace mm::cli::doctor
