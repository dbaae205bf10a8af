#pragma once

#include "server/http/request.h"
#include "server/policy/secrets.h"

namespace mm::registry {

// A registry's tokens change on each pull, so nothing could be stored under them. The mirror gives
// its own instead. Such a ticket is the client's login, sealed, and it works offline too.

constexpr std::string_view ticket_parameter = "modelmirror-ticket=";

// `login` is an Authorization field, or is empty.
std::string ticket_for(std::string_view login, const Secrets& secrets);

// The request with the login in the place of its ticket. Empty if it has none.
std::optional<Request> without_ticket(const Request& request, const Secrets& secrets);

}  // namespace mm::registry
