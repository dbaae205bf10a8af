#pragma once

#include "server/mirror/fill.h"
#include "server/mirror/workshop.h"

namespace mm {

// Works through a fill's sources until its file is stored or none is left. Runs on the fill
// thread.
Task<Result<void>> run_fill(Workshop& workshop, std::shared_ptr<Fill> fill);

}  // namespace mm
