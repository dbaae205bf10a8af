#pragma once

#include "server/routes/routed_request.h"

namespace mm::registry {

bool is_registry_request(const RoutedRequest& routed);
Task<Result<void>> serve(RoutedRequest& routed);

}  // namespace mm::registry
