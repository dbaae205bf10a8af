#pragma once

namespace mm::cli {

// Runs the command that the arguments name, and returns its exit status.
int run_command_line(int count, const char* const* arguments);

}  // namespace mm::cli
