#pragma once

#include "cli/admin_client.h"

namespace mm::cli {

// As AdminClient::connect, but a data folder that is not there is refused instead of being made:
// a mistyped one would otherwise pass for sound, or replace a backup with an empty catalog.
Result<AdminClient> connect_to_existing(const Arguments& arguments);

}  // namespace mm::cli
