#pragma once

#include <filesystem>

#include "config/url_map.h"
#include "server/policy/secrets.h"
#include "server/store/store.h"

namespace mm {

// Several projects share a data folder, and each process has only its own map. So a job or a
// command leaves a record there of what its map needs, which outlasts the job's checkout. All of
// these block.

// The map counts as in use until the lease ends. `file` need not have been written yet.
Result<FolderLocks::Lease> register_map(Store& store, const Secrets& secrets, const fs::path& file,
                                        const UrlMap& map);

// Takes the files that the map needs out of the cache's order of eviction, if they have been used
// since `since`.
Result<void> keep_files_of(Store& store, const Secrets& secrets, const UrlMap& map, Time since);

// Says which keys the registered maps need, other than the one in `own_file`.
Result<eviction::IsMapped> needs_of_other_maps(Store& store, const Secrets& secrets,
                                               const fs::path& own_file);
// Says which keys the maps need that other processes are using now.
Result<eviction::IsMapped> needs_of_running_jobs(Store& store);

}  // namespace mm
