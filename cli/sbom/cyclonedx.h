#pragma once

#include <nlohmann/json.hpp>

#include "cli/sbom/component.h"

namespace mm::cli::sbom {

// CycloneDX 1.6. It has no time in it, so the same inventory gives the same document.
nlohmann::json cyclonedx_of(const Inventory& inventory);

}  // namespace mm::cli::sbom
