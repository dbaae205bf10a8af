#pragma once

#include "server/routes/api/call.h"

// What needs a person. Both block.
namespace mm::api {

Result<Response> list_concerns(const Call& call);
Result<Response> dismiss_concern(const Call& call);

}  // namespace mm::api
