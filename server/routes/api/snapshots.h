#pragma once

#include "config/mapping.h"
#include "server/routes/api/call.h"

// The operations on mappings, for those that are snapshots.
namespace mm::api {

// With the commit of its revision, if it was given without one.
Task<Result<Mapping>> with_commit(const Services& services, const Mapping& mapping);
// {"url", "commit", "size", "fetched", "files"}
Task<Result<Json>> store_snapshot(const Services& services, const Mapping& snapshot);
// Blocks.
Result<bool> has_snapshot(const Services& services, const Mapping& snapshot);

}  // namespace mm::api
