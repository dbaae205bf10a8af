#pragma once

#include "server/mirror/visit.h"
#include "server/policy/routing.h"
#include "server/upstream/exchange.h"

namespace mm {

// Carries one request to upstream and its answer back, changing only what belongs to a hop.
Task<Result<void>> pass_through(Visit& visit, const Url& url, WayIn way, const Uplink& uplink);

}  // namespace mm
