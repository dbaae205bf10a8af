#pragma once

#include "common/result.h"
#include "common/task.h"
#include "config/hub_path.h"
#include "server/mirror/visit.h"
#include "server/routes/services.h"

namespace mm::hub {

// Answers for the Hub from the stored listing of a commit: that a file is absent, what a folder
// holds, and what is known of some paths. False if that listing is not stored for this client, or
// does not settle the request. It reads the body of a call.
Task<Result<bool>> answer_from_tree(const Services& services, Visit& visit, const HubPath& path);

}  // namespace mm::hub
