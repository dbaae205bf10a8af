#pragma once

#include "server/routes/routed_request.h"

namespace mm::objects {

// Whether an S3 client reads an object or a listing. Other clients get objects as plain files.
bool is_object_request(const RoutedRequest& routed);
Task<Result<void>> serve(RoutedRequest& routed);

}  // namespace mm::objects
