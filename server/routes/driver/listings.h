#pragma once

#include "common/task.h"
#include "server/mirror/serve/request_context.h"
#include "server/protocols/protocol.h"
#include "server/routes/services.h"

namespace mm::driver {

// A listing with more pages is taken to have no end.
constexpr int max_listing_pages = 1000;

enum class Reach : std::uint8_t { store_only, upstream };

// Every page of a commit's listing, read with the rights of the client of `request`.
Task<Result<FileListing>> read_listing(const Services& services, const Request& request,
                                       const Resource& commit, Reach reach,
                                       int most_pages = max_listing_pages);

// Answers a request with this body in upstream's place, from the listing of the resource's commit.
// Reach::upstream fetches a listing of one page. Returns false if this client has no listing, or
// the listing cannot answer the request.
Task<Result<bool>> answer_from_listing(const Services& services, RequestContext& context,
                                       const Resource& resource, std::string_view body,
                                       Reach reach);

}  // namespace mm::driver
