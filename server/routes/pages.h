#pragma once

#include "server/mirror/serve/request_context.h"
#include "server/routes/request_target.h"
#include "server/routes/services.h"

namespace mm {

// The server's own small documents, such as /env.sh.
Task<Result<void>> serve_page(const Services& services, RequestContext& context,
                              const RequestTarget& address);

}  // namespace mm
