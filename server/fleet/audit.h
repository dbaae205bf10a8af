#pragma once

#include "server/fleet/replica.h"

namespace mm {

// Lists the bucket, and queues for upload the blobs, records and claims that the bucket has lost
// and this node still has. Returns how many were queued. Blocks.
Result<std::size_t> audit(Bucket& bucket, Store& store, const Replica& replica);

}  // namespace mm
