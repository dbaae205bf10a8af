#pragma once

#include "cli/map_editor.h"

namespace mm::cli {

// For a mapping of a GitHub branch URL: that mapping, pinned and with the commit's URL as its
// first source, and then a mapping of the commit's URL itself.
//
// The commit must give the bytes of the mapping's pin, or else those of the branch, or else the
// stored ones. Unless `commit` names it, it is the branch's own, or an earlier one that does.
Result<std::vector<Mapping>> pin_to_commit(const MapEditor& editor, const Mapping& mapping,
                                           std::string_view commit);

}  // namespace mm::cli
