#pragma once

#include "server/store/store.h"

namespace mm {

// A consistent copy of the catalog, in an unlinked file. Writers are not held up. Blocks.
Result<std::shared_ptr<const File>> snapshot_catalog(Store& store);

}  // namespace mm
