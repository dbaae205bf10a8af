#pragma once

#include "config/mapping.h"
#include "server/routes/api/call.h"

// The mapping operations for snapshot mappings.
namespace mm::api {

// The mapping, with its revision resolved to a commit if it has none yet.
Task<Result<Mapping>> with_commit(const Services& services, const Mapping& mapping);
// {"url", "commit", "size", "fetched", "files"}
Task<Result<Json>> store_snapshot(const Services& services, const Mapping& snapshot);
// Blocks.
Result<bool> has_snapshot(const Services& services, const Mapping& snapshot);

}  // namespace mm::api
