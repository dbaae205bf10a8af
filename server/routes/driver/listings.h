#pragma once

#include "common/task.h"
#include "server/mirror/serve/request_context.h"
#include "server/protocols/protocol.h"
#include "server/routes/services.h"

namespace mm::driver {

enum class Reach : std::uint8_t { store_only, upstream };

// Every page of a commit's listing, read with the rights of the client of `request`.
Task<Result<FileListing>> read_listing(const Services& services, const Request& request,
                                       const Resource& commit, Reach reach);

// Answers in upstream's place from the stored listing of the resource's commit. Returns false if
// the listing is not stored for this client, or cannot answer the request. Consumes a call's body.
Task<Result<bool>> answer_from_listing(const Services& services, RequestContext& context,
                                       const Resource& resource);

}  // namespace mm::driver
