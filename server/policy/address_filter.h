#pragma once

#include <optional>
#include <span>

#include "common/url.h"
#include "config/settings.h"

namespace mm {

// A parent mirror or a bucket is the operator's own choice, so it may be at any address.
// What the job of `run` asks for itself may be at any address that it could reach without the
// mirror.
enum class Purpose : std::uint8_t { request, tunnel, parent, job_request, job_tunnel };

// Empty for a direct connection.
std::string proxy_for(const Url& url, Purpose purpose, const UpstreamSettings& settings);

// Not loopback, link-local, private or otherwise special, also when wrapped in an IPv6 address.
bool is_public(const IpAddress& address);

bool is_listed(const IpAddress& address, std::span<const Cidr> networks);

// Checks the URL without resolving its host. Behind a parent proxy, no other check is possible.
Result<void> check_name(const Url& url, Purpose purpose, const UpstreamSettings& settings);

// Whether to connect to an address that the URL's host resolved to.
Result<void> check_address(const Url& url, const Endpoint& address, Purpose purpose,
                           const UpstreamSettings& settings, const std::optional<Endpoint>& self);

}  // namespace mm
