#pragma once

#include <functional>
#include <string>
#include <vector>

#include "server/store/store.h"

namespace mm {

// Whether some map needs these bytes under this key.
using NeedsVersion = std::function<bool(const std::string& key, const Sha256& sha256)>;

// Removes the files that were stored for a map and that no map needs now, and returns them. Plain
// cache entries are left to eviction. Blocks.
Result<std::vector<eviction::Victim>> remove_leftovers(Store& store, const NeedsVersion& is_needed,
                                                       bool dry_run);

}  // namespace mm
