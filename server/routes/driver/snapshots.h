#pragma once

#include <vector>

#include "common/result.h"
#include "common/task.h"
#include "config/mapping.h"
#include "server/routes/services.h"
#include "server/store/records.h"

// Whole revisions, for the operator. A gated one needs the mirror's own token.
namespace mm::driver {

// The same snapshot, with the commit that its revision has upstream now.
Task<Result<Mapping>> with_current_commit(const Services& services, const Mapping& snapshot);

// Stores its listings and the files that it includes, and returns the entries of those files.
Task<Result<std::vector<Entry>>> fetch_snapshot(const Services& services, const Mapping& snapshot);

}  // namespace mm::driver
