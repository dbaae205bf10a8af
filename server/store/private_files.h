#pragma once

#include "server/store/store.h"

namespace mm {

// For a data folder that is not a server's, before anything uses it. Moves out the private files
// that it holds, and stops counting those that have not come along with it. Blocks.
Result<void> settle_private_files(Store& store);

}  // namespace mm
