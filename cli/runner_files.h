#pragma once

#include "common/file.h"
#include "server/routes/runner_setup.h"

namespace mm::cli {

// Writes the files that the variables name into `folder`, and returns the variables for a job to
// which that folder is `seen_as`. What this process has set of the same kind is carried over.
Result<std::vector<Variable>> prepare_runner(const MirrorAccess& access, std::string_view roots,
                                             const fs::path& folder, const fs::path& seen_as);

}  // namespace mm::cli
