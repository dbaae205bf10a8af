#pragma once

#include "cli/command.h"

namespace mm::cli {

Command serve_command();
Command add_command();

}  // namespace mm::cli
