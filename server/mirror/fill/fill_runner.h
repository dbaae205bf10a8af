#pragma once

#include "server/mirror/fill/fill.h"
#include "server/mirror/fill/fill_context.h"

namespace mm {

// Works through a fill's sources until its file is stored or none is left. Runs on a fill
// thread.
Task<Result<void>> run_fill(FillContext& fill_context, std::shared_ptr<Fill> fill);

}  // namespace mm
