#pragma once

#include <stop_token>
#include <string>

#include "common/clock.h"
#include "common/result.h"

namespace mm {

// What a shell command prints, if it succeeds in time. No error quotes the command or its output.
Result<std::string> output_of(std::string command, Duration timeout, const std::stop_token& stop);

}  // namespace mm
