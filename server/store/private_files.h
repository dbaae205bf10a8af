#pragma once

#include "server/store/store.h"

namespace mm {

// Call on a data folder that is not a server's, before anything uses it. Moves its private files to
// the private folder, and stops counting private files that are absent. Blocks.
Result<void> settle_private_files(Store& store);

}  // namespace mm
