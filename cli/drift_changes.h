#pragma once

#include <vector>

#include "cli/change_report.h"
#include "cli/map_editor.h"

namespace mm::cli {

// What accepting each of drift's findings would change, and the links that are dead. The first
// findings are those of `items`, and the rest are those of replies.
std::vector<EntryChange> changes_of_findings(const MapEditor& editor,
                                             const std::vector<Item>& items, const Json& findings,
                                             unsigned threads);

}  // namespace mm::cli
