#pragma once

#include "server/mirror/serve/request_context.h"
#include "server/policy/routing.h"
#include "server/routes/services.h"

// The entry points differ only in how they name a file. The client must have been admitted already.
namespace mm {

Task<Result<void>> serve_url(const Services& services, RequestContext& context, Url url,
                             EntryPoint entry_point);
Task<Result<void>> serve_path(const Services& services, RequestContext& context,
                              std::string_view escaped);
Task<Result<void>> serve_hash(const Services& services, RequestContext& context,
                              std::string_view hex);
Task<Result<void>> serve_connect(const Services& services, RequestContext& context,
                                 const Url& authority);

}  // namespace mm
