#pragma once

#include "server/fleet/replica.h"

namespace mm {

// Lists the bucket, and queues the blobs, records and claims that it has lost and this node can
// give back. Counts them. Blocks.
Result<std::size_t> audit(Bucket& bucket, Store& store, const Replica& replica);

}  // namespace mm
