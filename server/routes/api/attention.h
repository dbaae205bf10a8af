#pragma once

#include "server/routes/api/call.h"

// Open problems that need an operator. Both functions block.
namespace mm::api {

Result<Response> list_concerns(const Call& call);
Result<Response> dismiss_concern(const Call& call);

}  // namespace mm::api
