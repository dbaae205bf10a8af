#pragma once

#include "server/mirror/serve/request_context.h"
#include "server/routes/request_target.h"
#include "server/routes/services.h"

namespace mm {

constexpr std::string_view api_prefix = "/api/v1/";

Task<Result<void>> serve_api(const Services& services, RequestContext& context,
                             const RequestTarget& address);

}  // namespace mm
