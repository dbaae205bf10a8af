#pragma once

#include "server/routes/api/call.h"

namespace mm::api {

// Blocks.
Result<Response> list_history(const Call& call);

}  // namespace mm::api
