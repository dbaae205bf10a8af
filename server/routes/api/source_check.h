#pragma once

#include "config/mapping.h"
#include "server/routes/api/call.h"

namespace mm::api {

// Makes sure that a source of the mapping has the bytes that jobs would get for it. A fetch does
// not: it takes a stored file that has the hash, whichever URL that came from.
Task<Result<void>> check_sources(const Services& services, const Mapping& mapping);

}  // namespace mm::api
