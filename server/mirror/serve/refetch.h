#pragma once

#include "server/mirror/cache/cache_lookup.h"
#include "server/mirror/serve/request_context.h"

namespace mm {

// Whether send_stored() has stopped at a damaged block, none of which the client has been sent.
bool has_met_damage(const RequestContext& context, const OpenEntry& open_entry);

// Fetches a damaged file again, and continues the response if the new copy has the same bytes.
Task<Result<void>> finish_from_new_copy(CacheLookup& cache, RequestContext& context,
                                        const Target& target, const OpenEntry& damaged,
                                        const Headers& credentials);

}  // namespace mm
