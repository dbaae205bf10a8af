#pragma once

#include "common/async_event.h"
#include "server/mirror/serve/request_context.h"

// Keeps a client from timing out while its response may not begin, and notices when it has gone.
// Each returns false then.
namespace mm {

// Gives the client a sign of life, if one is due.
Task<bool> keep_alive(RequestContext& context, std::optional<ExpectedHead> expected);

// AsyncEvent::wait(), which may also return early for such a sign.
Task<bool> wait_alive(RequestContext& context, AsyncEvent& event, AsyncEvent::Epoch seen,
                      Instant deadline, std::optional<ExpectedHead> expected);

Task<bool> sleep_alive(RequestContext& context, Instant until,
                       std::optional<ExpectedHead> expected);

}  // namespace mm
