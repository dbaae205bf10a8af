#pragma once

#include <string>

#include "common/result.h"
#include "common/task.h"
#include "config/hub_path.h"
#include "server/mirror/visit.h"
#include "server/policy/routing.h"
#include "server/routes/services.h"

namespace mm::hub {

// Turns the revision into a commit and answers from what is stored under that, so that a branch
// is the only thing that is ever asked for twice.
Task<Result<void>> serve(const Services& services, Visit& visit, const MapInForce& map,
                         const Routing& routing);

// With its message in the field that the Hub's client shows.
Error explained(Error error);

}  // namespace mm::hub
