#pragma once

#include "server/store/store.h"

namespace mm {

// A copy of the catalog as of one moment, in a file that has no name. Writers go on meanwhile.
// Blocks.
Result<std::shared_ptr<const File>> snapshot_catalog(Store& store);

}  // namespace mm
