#pragma once

#include <vector>

#include "common/file.h"
#include "common/periodic.h"
#include "common/result.h"
#include "server/routes/runner_setup.h"

namespace mm::cli {

// Call it before any thread starts, so that only run_child() gets the signals that it passes on.
void hold_signals_for_child();

// Returns its exit status as a shell has it: 128 + N after signal N, and 127 or 126 if it could
// not be started. The variables are added to this process's own.
int run_child(const std::vector<std::string>& words, const std::vector<Variable>& variables);

// For use after the child exits: while the result lives, a stop signal removes the folder and ends
// this process. The remaining work may be long, and is safe to interrupt.
[[nodiscard]] Periodic stop_on_signal(fs::path temporary_folder);

}  // namespace mm::cli
