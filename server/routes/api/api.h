#pragma once

#include "server/mirror/visit.h"
#include "server/routes/address.h"
#include "server/routes/services.h"

namespace mm {

constexpr std::string_view api_prefix = "/api/v1/";

Task<Result<void>> serve_api(const Services& services, Visit& visit, const Address& address);

}  // namespace mm
