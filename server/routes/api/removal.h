#pragma once

#include "server/routes/api/call.h"

namespace mm::api {

// Removes all that is stored of a URL, or of a repository's revision. Blocks.
Result<Response> remove_artifacts(const Call& call);

}  // namespace mm::api
