#pragma once

#include "common/async_event.h"
#include "server/mirror/serve/request_context.h"

// Keeps a client from timing out while its response cannot begin yet. Each function returns false
// if the client has disconnected.
namespace mm {

// Gives the client a sign of life, if one is due.
Task<bool> keep_alive(RequestContext& context, std::optional<ExpectedHead> expected);

// Like AsyncEvent::wait(), but may return early to call keep_alive().
Task<bool> wait_alive(RequestContext& context, AsyncEvent& event, AsyncEvent::Epoch seen,
                      Instant deadline, std::optional<ExpectedHead> expected);

Task<bool> sleep_alive(RequestContext& context, Instant until,
                       std::optional<ExpectedHead> expected);

}  // namespace mm
