#pragma once

#include <string>

#include "common/result.h"
#include "common/task.h"
#include "server/mirror/cache/target.h"
#include "server/mirror/serve/request_context.h"
#include "server/protocols/adapters.h"
#include "server/routes/services.h"

namespace mm::driver {

// The commit of a branch or tag, for this request's job. `description` is the Target of the
// document that describes the revision. Empty if upstream has its files, but names no commit.
Task<Result<std::string>> resolve_branch(const Services& services, const RequestContext& context,
                                         const Resource& resource, Target description);

}  // namespace mm::driver
