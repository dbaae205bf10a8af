#pragma once

#include "server/mirror/serve/request_context.h"
#include "server/policy/routing.h"
#include "server/upstream/exchange.h"

namespace mm {

// Carries one request to upstream and its answer back, changing only what belongs to a hop.
Task<Result<void>> pass_through(RequestContext& context, const Url& url, EntryPoint entry_point,
                                const UpstreamConfig& upstream_config);

}  // namespace mm
