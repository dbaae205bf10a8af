#pragma once

#include "common/units.h"
#include "server/http/request.h"

namespace mm {

constexpr std::uint32_t max_header_size = 32 * kib;

// Refuses a request whose end or host two parsers could see differently (RFC 9112 3.2 and 6).
Result<void> check_request(const Request& request);

}  // namespace mm
