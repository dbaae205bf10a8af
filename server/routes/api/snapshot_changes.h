#pragma once

#include "config/mapping.h"
#include "server/routes/api/call.h"

namespace mm::api {

// The files that differ between the commits of two snapshots, by their listings:
// [{"path", "change", "size", "sha256"}]. Null if a listing cannot be had.
Task<Json> changed_files(const Services& services, const Mapping& before, const Mapping& after);

}  // namespace mm::api
