#include "common/ip.h"

#include <arpa/inet.h>
#include <fmt/format.h>
#include <netinet/in.h>

#include <cstring>

#include <boost/asio/ip/network_v6.hpp>
#include <boost/asio/ip/tcp.hpp>
#include "common/text.h"
#include "common/url_syntax.h"

namespace mm {
namespace {

namespace ip = boost::asio::ip;

constexpr unsigned v4_prefix_bits = 96;

IpAddress address_of(const ip::address& address) {
  return {(address.is_v4() ? ip::make_address_v6(ip::v4_mapped, address.to_v4()) : address.to_v6())
              .to_bytes()};
}

// A resolver reads "10" as 0.0.0.10 and "010.0.0.1" as 8.0.0.1. Nobody means that in a setting.
std::optional<IpAddress> parse_unambiguous(std::string_view text) {
  const std::optional<IpAddress> address = IpAddress::parse(text);
  if (address && text.find(':') == std::string_view::npos && address->str() != text) return {};
  return address;
}

std::optional<IpAddress> listen_address(std::string_view host) {
  if (host.empty()) return address_of(ip::address_v4::any());
  return parse_unambiguous(iequals(host, "localhost") ? "127.0.0.1" : host);
}

IpAddress masked(const IpAddress& address, unsigned bits) {
  return address_of(
      ip::network_v6(ip::address_v6(address.bytes), static_cast<unsigned short>(bits)).network());
}

}  // namespace

std::optional<IpAddress> IpAddress::parse(std::string_view text) {
  // The C functions would stop at a NUL or a blank, and ignore the rest.
  if (has_control_character(text) || text.find(' ') != std::string_view::npos) return std::nullopt;
  if (text.find(':') == std::string_view::npos) {
    in_addr v4{};
    if (inet_aton(std::string(text).c_str(), &v4) == 0) return std::nullopt;
    return address_of(ip::address_v4(ntohl(v4.s_addr)));
  }
  if (text.starts_with('[') && text.ends_with(']')) text = text.substr(1, text.size() - 2);
  boost::system::error_code error;
  const ip::address_v6 v6 = ip::make_address_v6(cut(text, '%').first, error);
  return error ? std::nullopt : std::optional(address_of(v6));
}

ip::address IpAddress::native() const {
  const ip::address_v6 v6(bytes);
  return v6.is_v4_mapped() ? ip::address(ip::make_address_v4(ip::v4_mapped, v6)) : v6;
}

bool IpAddress::is_v4() const { return native().is_v4(); }
bool IpAddress::is_loopback() const { return native().is_loopback(); }
bool IpAddress::is_unspecified() const { return native().is_unspecified(); }
std::string IpAddress::str() const { return native().to_string(); }

Result<Endpoint> Endpoint::parse(std::string_view text) {
  const auto [host, digits] = split_authority(trim(text));
  const std::optional<IpAddress> address = listen_address(host);
  const std::optional<std::uint64_t> port = parse_number(digits);
  if (address && port && *port <= UINT16_MAX) {
    return Endpoint{.address = *address, .port = static_cast<std::uint16_t>(*port)};
  }
  return Error{.code = Errc::invalid,
               .cause = fmt::format("\"{}\" is not an IP address with a port", printable(text)),
               .remedy = "write it like 127.0.0.1:8080, [::1]:8080, or :8080 for every address"};
}

std::optional<Endpoint> Endpoint::from(const sockaddr& address) {
  if (address.sa_family != AF_INET && address.sa_family != AF_INET6) return std::nullopt;
  ip::tcp::endpoint endpoint(address.sa_family == AF_INET ? ip::tcp::v4() : ip::tcp::v6(), 0);
  std::memcpy(endpoint.data(), &address, endpoint.size());
  return Endpoint{address_of(endpoint.address()), endpoint.port()};
}

std::string Endpoint::str() const {
  if (address.is_v4()) return fmt::format("{}:{}", address.str(), port);
  return fmt::format("[{}]:{}", address.str(), port);
}

Result<Cidr> Cidr::parse(std::string_view text) {
  text = trim(text);
  const auto [host, length] = cut(text, '/');
  const std::optional<IpAddress> address = parse_unambiguous(host);
  const unsigned implied = host.find(':') == std::string_view::npos ? v4_prefix_bits : 0;
  const std::optional<std::uint64_t> bits = host == text ? 128 - implied : parse_number(length);
  if (address && bits && *bits + implied <= 128) {
    const unsigned prefix = static_cast<unsigned>(*bits) + implied;
    return Cidr{.network = masked(*address, prefix), .prefix_bits = prefix};
  }
  return Error{.code = Errc::invalid,
               .cause = fmt::format("\"{}\" is not an IP address or a network", printable(text)),
               .remedy = "write it like 10.0.0.0/8, fd00::/8 or 192.168.1.7"};
}

bool Cidr::contains(const IpAddress& address) const {
  return masked(address, prefix_bits) == masked(network, prefix_bits);
}

}  // namespace mm
