#pragma once

#include "server/mirror/fill/fill_registry.h"
#include "server/mirror/fill/fill_spec.h"
#include "server/mirror/serve/request_context.h"

namespace mm {

// Answers a HEAD for an uncached file from upstream's response to HEAD. Returns false if that
// response leaves any doubt, since hosts get HEAD wrong in many ways; the caller then starts a
// fill. It also returns false if the response depends on the `withheld` fields.
Task<Result<bool>> head_request(RequestContext& context, const FillSpec& spec,
                                const UpstreamConfig& upstream_config, FillRegistry& fills,
                                const Headers& withheld);

// The same from the response that a fill gets, for a fill that was started with Demand::head.
Task<Result<bool>> head_from_fill(RequestContext& context, Fill& fill, FillRegistry& fills,
                                  const Headers& withheld);

}  // namespace mm
