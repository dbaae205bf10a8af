#pragma once

#include "server/routes/pass_through.h"
#include "server/routes/services.h"

namespace mm {

// A request for a URL, with what the map says about it, and the ways to serve it from upstream.
struct RoutedRequest {
  const Services& services;
  RequestContext& context;
  const EffectiveMap& map;
  const Routing& routing;
  const Url& url;
  EntryPoint entry_point = EntryPoint::proxy;
  std::optional<std::string> body;  // Set once it has been read.

  [[nodiscard]] Forwarding forwarding() const;

  // Passes the request on. A write ends what is stored of its URL.
  [[nodiscard]] Task<Result<void>> pass() const;

  // Serves the URL from the store, as a file. Errc::needs_client means that it is to be passed.
  [[nodiscard]] Target target() const;
  [[nodiscard]] Task<Result<void>> serve_file(Target target) const;
  // The same for a stable link, whose file comes from `signed_link`.
  [[nodiscard]] Task<Result<void>> serve_link(const Url& signed_link) const;
};

}  // namespace mm
