#pragma once

#include "cli/workbench.h"

namespace mm::cli {

// The map that goes into a bundle, with these pins. A bundle is passed around, so sources and
// rules that may hold a secret are left out of it, with a note.
Result<std::string> map_for_bundle(const Workbench& bench, std::vector<Mapping> mappings);

}  // namespace mm::cli
