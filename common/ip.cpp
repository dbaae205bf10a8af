#include "common/ip.h"

#include <arpa/inet.h>
#include <fmt/format.h>
#include <netinet/in.h>

#include <algorithm>
#include <cstring>

#include "common/text.h"
#include "common/url_syntax.h"

namespace mm {
namespace {

constexpr std::array<std::uint8_t, 12> v4_prefix{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff};
constexpr unsigned v4_prefix_bits = 96;

IpAddress address_of(const in_addr& v4) {
  IpAddress address;
  std::ranges::copy(v4_prefix, address.bytes.begin());
  std::memcpy(&address.bytes[v4_prefix.size()], &v4, sizeof v4);
  return address;
}

IpAddress address_of(const in6_addr& v6) {
  IpAddress address;
  std::memcpy(address.bytes.data(), &v6, sizeof v6);
  return address;
}

// A resolver reads "10" as 0.0.0.10 and "010.0.0.1" as 8.0.0.1. Nobody means that in a setting.
std::optional<IpAddress> parse_unambiguous(std::string_view text) {
  const std::optional<IpAddress> address = IpAddress::parse(text);
  if (address && text.find(':') == std::string_view::npos && address->str() != text) return {};
  return address;
}

std::optional<IpAddress> listen_address(std::string_view host) {
  if (host.empty()) return address_of(in_addr{});
  return parse_unambiguous(iequals(host, "localhost") ? "127.0.0.1" : host);
}

IpAddress masked(IpAddress address, unsigned bits) {
  for (std::uint8_t& byte : address.bytes) {
    const unsigned kept = std::min(bits, 8U);
    byte &= static_cast<std::uint8_t>(0xff00U >> kept);
    bits -= kept;
  }
  return address;
}

}  // namespace

std::optional<IpAddress> IpAddress::parse(std::string_view text) {
  // The C functions would stop at a NUL or a blank, and ignore the rest.
  if (has_control_character(text) || text.find(' ') != std::string_view::npos) return std::nullopt;
  if (text.find(':') == std::string_view::npos) {
    in_addr v4{};
    if (inet_aton(std::string(text).c_str(), &v4) == 0) return std::nullopt;
    return address_of(v4);
  }
  if (text.starts_with('[') && text.ends_with(']')) text = text.substr(1, text.size() - 2);
  const std::string without_zone(cut(text, '%').first);
  in6_addr v6{};
  if (inet_pton(AF_INET6, without_zone.c_str(), &v6) != 1) return std::nullopt;
  return address_of(v6);
}

bool IpAddress::is_v4() const {
  return std::equal(v4_prefix.begin(), v4_prefix.end(), bytes.begin());
}

bool IpAddress::is_loopback() const {
  return is_v4() ? bytes[v4_prefix.size()] == IN_LOOPBACKNET
                 : *this == address_of(in6addr_loopback);
}

bool IpAddress::is_unspecified() const {
  return *this == IpAddress{} || *this == address_of(in_addr{});
}

std::string IpAddress::str() const {
  std::array<char, INET6_ADDRSTRLEN> text{};
  if (is_v4()) return inet_ntop(AF_INET, &bytes[v4_prefix.size()], text.data(), text.size());
  return inet_ntop(AF_INET6, bytes.data(), text.data(), text.size());
}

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
  if (address.sa_family == AF_INET) {
    const auto& v4 = reinterpret_cast<const sockaddr_in&>(address);
    return Endpoint{.address = address_of(v4.sin_addr), .port = ntohs(v4.sin_port)};
  }
  if (address.sa_family == AF_INET6) {
    const auto& v6 = reinterpret_cast<const sockaddr_in6&>(address);
    return Endpoint{.address = address_of(v6.sin6_addr), .port = ntohs(v6.sin6_port)};
  }
  return std::nullopt;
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
