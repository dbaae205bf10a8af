#pragma once

#include <vector>

#include "common/file.h"
#include "common/result.h"
#include "server/routes/runner_setup.h"

namespace mm::cli {

// Makes empty download caches in `folder`, and returns the variables that send the known clients
// there. Their logins and settings are linked in from where the user has them.
Result<std::vector<Variable>> empty_client_caches(const fs::path& folder);

}  // namespace mm::cli
