#pragma once

#include "server/policy/upstream_errors.h"

// Some hosts give strangers one body and a caller with credentials another (RFC 9110 12.5.5).
namespace mm {

// The fields to keep with a file, and among them a Vary if any hop of the answer has said so.
Headers with_variance(Headers kept, const UpstreamResponse& answer);
// Whether a file with these kept fields is only known to be what strangers get.
bool varies_by_caller(const Headers& kept);

}  // namespace mm
