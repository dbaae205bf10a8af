#pragma once

#include "server/routes/api/call.h"

// Open problems that need an operator. Both functions block.
namespace mm::api {

Result<Response> list_attention(const Call& call);
Result<Response> dismiss_item(const Call& call);

}  // namespace mm::api
