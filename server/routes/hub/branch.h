#pragma once

#include <string>

#include "common/result.h"
#include "common/task.h"
#include "config/hub_path.h"
#include "server/mirror/target.h"
#include "server/mirror/visit.h"
#include "server/routes/services.h"

namespace mm::hub {

// The commit of a branch or tag, for this visit's job. `description` is the target of the
// revision's description. Empty if the Hub has files for the revision, but names no commit.
Task<Result<std::string>> resolve_branch(const Services& services, const Visit& visit,
                                         const HubPath& path, Target description);

}  // namespace mm::hub
