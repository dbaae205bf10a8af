#pragma once

#include "cli/change_report.h"
#include "cli/entry_groups.h"
#include "cli/map_editor.h"

namespace mm::cli {

// Asks the mirror about both versions. It downloads small documents, such as manifests, but models
// only if `may_download` is set. What cannot be found out is left out.
EntryChange describe_change(const MapEditor& editor, const GroupPair& groups, bool may_download);

}  // namespace mm::cli
