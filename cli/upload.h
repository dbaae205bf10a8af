#pragma once

#include "cli/workbench.h"

namespace mm::cli {

// Has the mirror store a local file for a mapping, whose pin it must have if there is one.
Result<Stored> upload(const AdminClient& admin, const fs::path& path, const Mapping& mapping);

}  // namespace mm::cli
