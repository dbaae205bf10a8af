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

  [[nodiscard]] Mode mode() const { return {services.settings.strict, services.settings.offline}; }
  [[nodiscard]] Forwarding forwarding() const;
  // The target for another URL that this request leads to. The same rule applies.
  [[nodiscard]] Result<Target> target_at(const Url& other) const;
  // Has a tag, a branch or an object be confirmed on each use, as its protocol's clients expect.
  void keep_current(Target& target) const;
  // The stored copy that the client's credentials have got, or anyone may have. Null if none.
  [[nodiscard]] Task<std::shared_ptr<const OpenEntry>> stored_copy(const Target& target) const;
  // Upstream would have asked for a login. If it is out of reach, and a login could find a private
  // copy, this turns the error into a challenge.
  [[nodiscard]] Task<Error> with_challenge(Error error, std::string key) const;

  // Passes the request on. A write ends what is stored of its URL.
  [[nodiscard]] Task<Result<void>> pass() const;

  // Serves the URL from the store, as a file. Errc::needs_client means that it is to be passed.
  [[nodiscard]] Target target() const;
  [[nodiscard]] Task<Result<void>> serve_file(Target target) const;
  // The same, as if the client had sent `request`.
  [[nodiscard]] Task<Result<void>> serve_as(const Request& request, const Target& target) const;
  // The same for a stable link, whose file comes from `signed_link`.
  [[nodiscard]] Task<Result<void>> serve_link(const Url& signed_link) const;
};

// What a protocol's route returns for a request that it leaves to upstream.
inline Error declined() { return {Errc::needs_client, "upstream must be asked by the client"}; }

}  // namespace mm
