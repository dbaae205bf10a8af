#pragma once

#include "cli/command.h"

namespace mm::cli {

Command serve_command();
Command add_command();
Command verify_command();
Command gc_command();
Command backup_command();
Command ca_rotate_command();
Command inspect_command();
Command diff_command();
Command extract_command();

}  // namespace mm::cli
