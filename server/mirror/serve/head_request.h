#pragma once

#include "server/mirror/fill/fill_registry.h"
#include "server/mirror/fill/fill_spec.h"
#include "server/mirror/serve/request_context.h"

namespace mm {

// Answers a HEAD for a file that is not stored from upstream's own answer to HEAD. False if that
// leaves any doubt, since hosts get HEAD wrong in many ways; a fill must then find out. With
// `needs_own_answer`, an answer that holds for strangers alone is such a doubt.
Task<Result<bool>> head_request(RequestContext& context, const FillSpec& spec,
                                const UpstreamConfig& upstream_config, FillRegistry& fills,
                                bool needs_own_answer);

}  // namespace mm
