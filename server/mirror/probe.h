#pragma once

#include "server/mirror/fills.h"
#include "server/mirror/order.h"
#include "server/mirror/visit.h"

namespace mm {

// Answers a HEAD for a file that is not stored from upstream's own answer to HEAD. False if that
// leaves any doubt, since hosts get HEAD wrong in many ways; a fill must then find out. With
// `needs_own_answer`, an answer that holds for strangers alone is such a doubt.
Task<Result<bool>> probe(Visit& visit, const Order& order, const Uplink& uplink, Fills& fills,
                         bool needs_own_answer);

}  // namespace mm
