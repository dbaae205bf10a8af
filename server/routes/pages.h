#pragma once

#include "server/mirror/visit.h"
#include "server/routes/address.h"
#include "server/routes/services.h"

namespace mm {

// The server's own small documents, such as /env.sh.
Task<Result<void>> serve_page(const Services& services, Visit& visit, const Address& address);

}  // namespace mm
