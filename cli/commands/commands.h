#pragma once

#include "cli/command.h"

namespace mm::cli {

Command serve_command();
Command run_command();
Command env_command();
Command doctor_command();
Command add_command();
Command get_command();
Command sync_command();
Command lock_command();
Command drift_command();
Command accept_command();
Command history_command();
Command ls_command();
Command rm_command();
Command du_command();
Command who_command();
Command outage_command();
Command ban_command();
Command unban_command();
Command status_command();
Command explain_command();
Command map_import_command();
Command map_scan_command();
Command map_check_command();
Command map_pin_command();
Command map_prune_command();
Command map_merge_command();
Command map_diff_command();
Command bundle_export_command();
Command bundle_import_command();
Command verify_command();
Command gc_command();
Command backup_command();
Command bucket_push_command();
Command ca_rotate_command();
Command sbom_command();
Command inspect_command();
Command diff_command();
Command extract_command();

}  // namespace mm::cli
