#pragma once

#include <optional>
#include <span>
#include <string>

#include "common/url.h"
#include "server/http/request.h"

namespace mm {

// What a request's target names: a URL elsewhere, or something of ours.
struct RequestTarget {
  std::optional<Url> url;  // For a proxy request. Of a CONNECT, only the host and port count.
  std::string target;      // For other requests: the path and query, without any token.
  std::string token;       // From a /t/TOKEN prefix.

  [[nodiscard]] std::string_view path() const;
  [[nodiscard]] std::string_view query() const;
};

// `aliases` are the host names, besides its address, by which clients know this server.
Result<RequestTarget> request_target_of(const Request& request,
                                        std::span<const std::string> aliases);
bool is_own_address(const Url& url, const Endpoint& local, std::span<const std::string> aliases);

// The address that has worked for this client, which is the one to give back to it.
Url own_url(const Request& request);

// The URL that a mirror URL or a protocol's own path stands for, unparsed. Empty for any other
// target.
std::string mirrored_url(std::string_view target);

// What the client of a request by mirror URL has put before the path of `url`.
std::string prefix_before(const Url& url, const Request& request,
                          std::span<const std::string> aliases);

}  // namespace mm
