#pragma once

#include "cli/admin_client.h"
#include "server/protocols/oci/manifest.h"

namespace mm::cli {

// Fails unless the mirror has it.
Result<oci::Manifest> stored_manifest(const AdminClient& admin, const Sha256& digest);

}  // namespace mm::cli
