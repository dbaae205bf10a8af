#pragma once

#include "cli/map_editor.h"
#include "cli/sbom/component.h"

namespace mm::cli::sbom {

// Sorts a map's entries into components, and adds what the store and the Hub know of them. It
// downloads no file. What it cannot find out becomes a gap.
Result<Inventory> inventory_of(const MapEditor& editor, unsigned threads);

}  // namespace mm::cli::sbom
