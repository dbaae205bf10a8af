#pragma once

#include "server/policy/upstream_errors.h"

// Some hosts send one body to anonymous clients and another with credentials (RFC 9110 12.5.5).
namespace mm {

// `kept`, plus a Vary field if the response or any of its redirects says that it varies so.
Headers with_variance(Headers kept, const UpstreamResponse& answer);
// Whether a file with these stored fields is known to be right only for anonymous clients.
bool varies_by_caller(const Headers& kept);

}  // namespace mm
