#pragma once

#include <filesystem>

#include "config/url_map.h"
#include "server/policy/secrets.h"
#include "server/store/store.h"

namespace mm {

// Several projects share a data folder, and each process has only its own map. So a job or a
// command leaves a record there of what its map needs, which outlasts the job's checkout. Both
// block.

Result<void> register_map(Store& store, const Secrets& secrets, const fs::path& file,
                          const UrlMap& map);

// Says which keys the registered maps need, other than the one in `own_file`.
Result<eviction::IsMapped> needs_of_other_maps(Store& store, const Secrets& secrets,
                                               const fs::path& own_file);

}  // namespace mm
