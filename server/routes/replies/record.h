#pragma once

#include "server/routes/routed_request.h"

namespace mm {

// Serves a request of `run --lock` that the lock has no reply for. It ends as a file in the traffic
// log, or in the Recorder as a reply or a gap.
Task<Result<void>> serve_and_record(RoutedRequest& routed);

// For a request that a protocol's route has served or failed. Returns `served`.
Task<Result<void>> record_outcome(const RoutedRequest& routed, Result<void> served);

}  // namespace mm
