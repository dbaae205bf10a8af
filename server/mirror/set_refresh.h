#pragma once

#include <vector>

#include "common/task.h"
#include "server/mirror/order.h"
#include "server/mirror/workshop.h"

namespace mm {

// Revalidates every member of a cached set backstage, and then switches them all or none. Runs on
// the fill thread.
Task<Result<void>> refresh_set(Workshop& workshop, const std::vector<Order>& members);

}  // namespace mm
