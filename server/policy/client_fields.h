#pragma once

#include <string_view>

#include "common/headers.h"

namespace mm {

// Which of a client's request fields upstream gets when a file is fetched for that client.

// Tells a parent the User-Agent of the child's client.
constexpr std::string_view client_agent_field = "X-Modelmirror-User-Agent";

// The fields by which hosts choose what to send, and which grant no access.
Headers forwarded_fields(const Headers& request);
// The fields whose purpose is not known. Any of them may be a host's own key.
Headers unknown_fields(const Headers& request);
// The request's Accept, unless it takes any type.
std::string specific_accept(const Headers& request);
// Whether a signature covers the request's method and fields, so that it is valid only as it is.
bool is_signed_request(const Headers& request);

}  // namespace mm
