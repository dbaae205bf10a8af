#pragma once

#include "cli/map_editor.h"

namespace mm::cli {

// Uploads a local file for a mapping. The file must match the mapping's pin, if there is one.
Result<Stored> upload(const AdminClient& admin, const fs::path& path, const Mapping& mapping);

// Whether the mirror has these bytes on its disk, and gives them out by their hash.
Result<bool> has_blob(const AdminClient& admin, const Sha256& sha256);

}  // namespace mm::cli
