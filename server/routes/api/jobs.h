#pragma once

#include "server/routes/api/call.h"
#include "server/store/traffic.h"

namespace mm::api {

// From ?job=, ?sha256= and ?since=. Flushes the pending traffic counts first, so it blocks.
Result<traffic::Filter> traffic_filter(const Call& call);

Task<Result<Response>> make_lock(const Call& call);

}  // namespace mm::api
