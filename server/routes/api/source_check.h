#pragma once

#include "config/mapping.h"
#include "server/routes/api/call.h"

namespace mm::api {

// Makes sure that a source of the mapping has the bytes that jobs would get. A fetch does not show
// this, since it reuses any stored file with the right hash.
Task<Result<void>> check_sources(const Services& services, const Mapping& mapping);

}  // namespace mm::api
