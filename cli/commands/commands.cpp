#include "cli/commands/commands.h"

namespace mm::cli {

std::vector<Command> all_commands() {
  return {
      serve_command(),
      run_command(),
      env_command(),
      doctor_command(),
      add_command(),
      get_command(),
      sync_command(),
      lock_command(),
      drift_command(),
      accept_command(),
      history_command(),
      ls_command(),
      rm_command(),
      du_command(),
      who_command(),
      outage_command(),
      ban_command(),
      unban_command(),
      status_command(),
      explain_command(),
      map_import_command(),
      map_scan_command(),
      map_check_command(),
      map_pin_command(),
      map_prune_command(),
      map_merge_command(),
      map_diff_command(),
      bundle_export_command(),
      bundle_import_command(),
      verify_command(),
      gc_command(),
      backup_command(),
      bucket_push_command(),
      ca_rotate_command(),
      sbom_command(),
      inspect_command(),
      diff_command(),
      extract_command(),
  };
}

}  // namespace mm::cli
