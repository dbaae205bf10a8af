#pragma once

#include "common/file.h"
#include "config/settings.h"
#include "server/routes/runner_setup.h"

namespace mm::cli {

// Writes the files that the variables name into `folder`, and returns the variables for a job to
// which that folder is `seen_as`. What this process has set of the same kind is carried over.
Result<std::vector<Variable>> prepare_runner(const MirrorAccess& access, std::string_view roots,
                                             const fs::path& folder, const fs::path& seen_as);

// Has the mirror of a job use the proxies and the roots that this process's variables name, unless
// its settings name others. Writes a file into `folder`.
Result<void> inherit_network(UpstreamSettings& settings, const fs::path& folder);

}  // namespace mm::cli
