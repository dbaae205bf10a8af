#pragma once

#include <functional>
#include <optional>
#include "server/mirror/serve/request_context.h"
#include "server/policy/routing.h"
#include "server/upstream/exchange.h"

namespace mm {

struct Forwarding {
  EntryPoint entry_point = EntryPoint::proxy;
  // If set, what the client puts before the URL's path. Links within the origin then lead here too.
  std::string prefix;
  std::optional<std::string> body;  // The request's body, if that has been read already.
  // Runs when upstream has accepted the request, before the client learns of it.
  std::function<Task<>()> on_success;
};

// Forwards one request to upstream and the response back, changing only hop-by-hop fields.
Task<Result<void>> pass_through(RequestContext& context, const Url& url,
                                const Forwarding& forwarding,
                                const UpstreamConfig& upstream_config);

// Its two halves, for a caller that looks at the response first.
Outgoing request_to_pass(const RequestContext& context, const Url& url,
                         const UpstreamSettings& settings);
Task<Result<void>> pass_response(RequestContext& context, Exchange& exchange,
                                 const UpstreamHead& head, const Headers& fields, Duration timeout);

// The request's fields as upstream is to get them, and the response's as the client is to.
Headers fields_for_upstream(const Request& request);
Headers fields_for_client(const Headers& answer, const Url& url, const Forwarding& forwarding);

// Has the links within the URL's origin start with `prefix`. Left relative, they would name another
// host on the mirror.
Headers with_links_through(std::string_view prefix, const Url& url, const Headers& fields);

}  // namespace mm
