#pragma once

#include "common/task.h"
#include "server/mirror/serve/request_context.h"
#include "server/policy/routing.h"
#include "server/routes/services.h"

// Does the I/O for the adapters of server/protocols that have repositories.
namespace mm::driver {

// Serves `routing.resource`. Its revision becomes a commit first, and everything is stored under
// that commit. So a branch is the only thing that upstream is ever asked for twice.
Task<Result<void>> serve(const Services& services, RequestContext& context, const EffectiveMap& map,
                         const Routing& routing);

// The commits of the repository's pinned revisions, by name.
std::map<std::string, std::string> pinned_commits(const EffectiveMap& map,
                                                  const Resource& resource);

}  // namespace mm::driver
