#include "cli/commands/commands.h"

namespace mm::cli {

std::vector<Command> all_commands() {
  return {
      serve_command(), add_command(),    verify_command(),
      gc_command(),    backup_command(), ca_rotate_command(),
      inspect_command(),
      diff_command(),
      extract_command(),
  };
}

}  // namespace mm::cli
