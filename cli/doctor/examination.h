#pragma once

#include "cli/doctor/facts.h"
#include "common/result.h"

// All the I/O of `doctor`. It changes nothing, and every call blocks.
namespace mm::cli::doctor {

Environment read_environment();

// Asks that server alone, past any proxy, and only for pages that need no upstream. Tokens are
// sent once it has answered as a mirror does. Errc::conflict for one that speaks the other scheme.
Result<Mirror> examine_mirror(const Url& origin, const std::set<std::string>& tokens);

Runner examine_runner(Environment environment, const Mirror& mirror);

}  // namespace mm::cli::doctor
