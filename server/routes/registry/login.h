#pragma once

#include "server/routes/routed_request.h"

namespace mm::registry {

// The challenge that sends a client to the mirror's token service.
Error challenge(const RoutedRequest& routed);

// /v2/, which a client asks in order to learn how to log in.
Task<Result<void>> serve_ping(RoutedRequest& routed);
// Gives a ticket for pulls. Any other request goes on to the registry's own token service.
Task<Result<void>> serve_token(RoutedRequest& routed);

}  // namespace mm::registry
