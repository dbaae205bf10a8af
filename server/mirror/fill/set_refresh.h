#pragma once

#include <vector>

#include "common/task.h"
#include "server/mirror/fill/fill_context.h"
#include "server/mirror/fill/fill_spec.h"

namespace mm {

// Revalidates every member of a cached set into staged entries, and then switches all or none of
// them. Runs on a fill thread.
Task<Result<void>> refresh_set(FillContext& fill_context, const std::vector<FillSpec>& members);

}  // namespace mm
