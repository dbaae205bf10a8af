#pragma once

#include "server/routes/routed_request.h"

namespace mm::lfs {

bool is_lfs_request(const RoutedRequest& routed);
// Answers a batch with links to the mirror, or serves such a link.
Task<Result<void>> serve(RoutedRequest& routed);

}  // namespace mm::lfs
