#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "common/result.h"

struct sockaddr;
namespace boost::asio::ip {
class address;  // NOLINT(readability-identifier-naming)
}

namespace mm {

// IPv4 is held in its mapped form, so ::ffff:127.0.0.1 and 127.0.0.1 are one address.
struct IpAddress {
  std::array<std::uint8_t, 16> bytes{};

  // Takes every spelling that a resolver would: "127.1", "0x7f.1", "2130706433", "::1".
  static std::optional<IpAddress> parse(std::string_view text);

  [[nodiscard]] boost::asio::ip::address native() const;
  [[nodiscard]] bool is_v4() const;
  [[nodiscard]] bool is_loopback() const;
  [[nodiscard]] bool is_unspecified() const;
  [[nodiscard]] std::string str() const;

  bool operator==(const IpAddress&) const = default;
};

struct Endpoint {
  IpAddress address;
  std::uint16_t port = 0;

  // "127.0.0.1:8080", "[::1]:8080", "localhost:8080", or ":8080" for every IPv4 address.
  static Result<Endpoint> parse(std::string_view text);
  static std::optional<Endpoint> from(const sockaddr& address);

  [[nodiscard]] std::string str() const;

  bool operator==(const Endpoint&) const = default;
};

struct Cidr {
  IpAddress network;
  unsigned prefix_bits = 128;  // Of the mapped form.

  // "10.0.0.0/8", "fd00::/8", or one address.
  static Result<Cidr> parse(std::string_view text);

  [[nodiscard]] bool contains(const IpAddress& address) const;
};

}  // namespace mm
