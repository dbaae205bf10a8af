#pragma once

#include <vector>

#include "common/task.h"
#include "server/mirror/fill/fill_context.h"
#include "server/mirror/fill/fill_spec.h"

namespace mm {

// Revalidates every member of a cached set staged, and then switches them all or none. Runs on
// the fill thread.
Task<Result<void>> refresh_set(FillContext& fill_context, const std::vector<FillSpec>& members);

}  // namespace mm
