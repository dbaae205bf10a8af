#include "server/policy/address_filter.h"

#include <fmt/format.h>

#include <algorithm>

namespace mm {
namespace {

std::vector<Cidr> networks(std::initializer_list<std::string_view> texts) {
  std::vector<Cidr> parsed;
  for (const std::string_view text : texts) parsed.push_back(Cidr::parse(text).value());
  return parsed;
}

// The IPv4 address that a NAT64 or 6to4 gateway would deliver to.
IpAddress unwrapped(const IpAddress& address) {
  static const std::vector<Cidr> nat64 = networks({"64:ff9b::/96"});
  static const std::vector<Cidr> six_to_four = networks({"2002::/16"});
  const bool at_end = is_listed(address, nat64);
  if (!at_end && !is_listed(address, six_to_four)) return address;
  IpAddress inner;
  inner.bytes[10] = inner.bytes[11] = 0xff;
  std::copy_n(address.bytes.begin() + (at_end ? 12 : 2), 4, inner.bytes.begin() + 12);
  return inner;
}

bool is_web_port(std::uint16_t port) { return port == 80 || port == 443; }

Error not_public(const Url& url, const IpAddress& address) {
  return {Errc::address_refused,
          fmt::format("{} is at {}, which is not a public address", url.authority(), address.str()),
          fmt::format("start the mirror with --allow-upstream {}", address.str())};
}

Error wrong_port(const Url& url) {
  return {Errc::address_refused,
          fmt::format("tunnels go to ports 80 and 443, not to {}", url.port()),
          "list that host's address with --allow-upstream"};
}

std::optional<IpAddress> literal_address(std::string_view host) {
  if (host.ends_with('.')) host.remove_suffix(1);
  return IpAddress::parse(host == "localhost" || host.ends_with(".localhost") ? "127.0.0.1" : host);
}

// A metadata service is link-local. Jobs reach it directly, so only a trick brings it here.
bool is_allowed(const IpAddress& address, Purpose purpose, const UpstreamSettings& settings) {
  static const std::vector<Cidr> link_local =
      networks({"169.254.0.0/16", "fe80::/10", "fd00:ec2::/32"});
  const bool is_jobs_own = purpose == Purpose::job_request || purpose == Purpose::job_tunnel;
  return is_listed(address, settings.allowed) ||
         (is_jobs_own && !is_listed(unwrapped(address), link_local));
}

}  // namespace

std::string proxy_for(const Url& url, Purpose purpose, const UpstreamSettings& settings) {
  if (purpose == Purpose::parent) return "";
  const bool is_tunnel = purpose == Purpose::tunnel || purpose == Purpose::job_tunnel;
  return url.scheme() == "http" && !is_tunnel ? settings.http_proxy.value_or(settings.proxy)
                                              : settings.proxy;
}

bool is_listed(const IpAddress& address, std::span<const Cidr> networks) {
  return std::ranges::any_of(networks, [&](const Cidr& each) { return each.contains(address); });
}

bool is_public(const IpAddress& address) {
  static const std::vector<Cidr> special =
      networks({"0.0.0.0/8", "10.0.0.0/8", "100.64.0.0/10", "127.0.0.0/8", "169.254.0.0/16",
                "172.16.0.0/12", "192.0.0.0/24", "192.168.0.0/16", "198.18.0.0/15", "224.0.0.0/3",
                "::/96", "64:ff9b:1::/48", "2001::/32", "fc00::/7", "fe80::/9", "ff00::/8"});
  return !is_listed(unwrapped(address), special);
}

Result<void> check_name(const Url& url, Purpose purpose, const UpstreamSettings& settings) {
  if (purpose == Purpose::parent) return {};
  const std::optional<IpAddress> address = literal_address(url.host());
  if (address && is_allowed(*address, purpose, settings)) return {};
  if (address && !is_public(*address)) return not_public(url, *address);
  const bool last_check = address || !settings.proxy.empty();
  if (last_check && purpose == Purpose::tunnel && !is_web_port(url.port())) return wrong_port(url);
  return {};
}

Result<void> check_address(const Url& url, const Endpoint& address, Purpose purpose,
                           const UpstreamSettings& settings, const std::optional<Endpoint>& self) {
  const bool is_here = address.address.is_loopback() || address.address.is_unspecified();
  if (self && address.port == self->port &&
      (address.address == self->address || (is_here && self->address.is_unspecified()))) {
    return Error{Errc::loop, fmt::format("{} is this mirror itself", url.authority()),
                 "name the real upstream, or declare that name with --alias"};
  }
  if (purpose == Purpose::parent || is_allowed(address.address, purpose, settings)) return {};
  if (!is_public(address.address)) return not_public(url, address.address);
  if (purpose == Purpose::tunnel && !is_web_port(url.port())) return wrong_port(url);
  return {};
}

}  // namespace mm
