#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

// The pieces of URL normalisation, shared by URLs and by the patterns that match them.
namespace mm {

// 0 unless the scheme is "http" or "https".
constexpr std::uint16_t default_port(std::string_view scheme) {
  if (scheme == "https") return 443;
  return scheme == "http" ? 80 : 0;
}

bool is_unreserved(char c);
bool has_control_character(std::string_view text);

// 1 to 65535.
std::optional<std::uint16_t> parse_port(std::string_view digits);

struct HostAndPort {
  std::string_view host;  // An IPv6 address keeps its brackets.
  std::string_view port;  // Empty when there is none.
};
HostAndPort split_authority(std::string_view authority);

// Appends a name in lower case, or a bracketed IPv6 address in its shortest form. False if the
// host is neither.
bool append_normal_host(std::string& out, std::string_view host);

// True only if the three functions below would leave this path and query as they are.
bool is_normal_target(std::string_view target);

// Escapes what a request line cannot carry, and nothing else.
std::string sendable_target(std::string_view target);

// RFC 3986 5.2.4, with "%2e" counting as a dot. The result starts with a slash.
std::string remove_dot_segments(std::string_view path);

// RFC 3986 6.2.2. Characters that no URL may hold are escaped too, because some clients send
// them raw and others do not.
std::string normal_escapes(std::string_view text);

}  // namespace mm
