#pragma once

#include "server/protocols/git/request.h"
#include "server/routes/routed_request.h"

namespace mm::git {

// Answers a fetch. `body` is the request as the client sent it, uncompressed.
Task<Result<void>> serve_fetch(const RoutedRequest& routed, const UploadRequest& request,
                               const Refs& refs, std::string_view body, int version);

}  // namespace mm::git
