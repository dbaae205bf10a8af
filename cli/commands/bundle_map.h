#pragma once

#include "cli/map_editor.h"

namespace mm::cli {

// The map that goes into a bundle, with these pins. A bundle is passed around, so sources and
// rules that may hold a secret are left out of it, with a note.
Result<std::string> map_for_bundle(const MapEditor& editor, std::vector<Mapping> mappings,
                                   const Replies& replies);

}  // namespace mm::cli
