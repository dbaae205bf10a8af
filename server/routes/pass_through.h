#pragma once

#include "server/mirror/serve/request_context.h"
#include "server/policy/routing.h"
#include "server/upstream/exchange.h"

namespace mm {

// Forwards one request to upstream and the response back, changing only hop-by-hop fields.
Task<Result<void>> pass_through(RequestContext& context, const Url& url, EntryPoint entry_point,
                                const UpstreamConfig& upstream_config);

}  // namespace mm
