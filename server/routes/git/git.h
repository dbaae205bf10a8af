#pragma once

#include "server/routes/routed_request.h"

namespace mm::git {

bool is_git_request(const RoutedRequest& routed);
Task<Result<void>> serve(RoutedRequest& routed);

}  // namespace mm::git
