#include "common/url_syntax.h"

#include <arpa/inet.h>

#include <algorithm>
#include <array>
#include <boost/url/grammar/hexdig_chars.hpp>
#include <boost/url/rfc/pchars.hpp>
#include <boost/url/rfc/unreserved_chars.hpp>
#include <span>

#include "common/encoding.h"
#include "common/text.h"

namespace mm {
namespace {

constexpr auto target_chars = boost::urls::pchars + '/' + '?';
constexpr std::string_view hex_digits = "0123456789ABCDEF";
constexpr std::size_t max_host_length = 254;  // RFC 1035's 253, and a final dot.

std::optional<char> escape_at(std::string_view text, std::size_t at) {
  if (text[at] != '%' || text.size() - at < 3) return std::nullopt;
  const auto high = boost::urls::grammar::hexdig_value(text[at + 1]);
  const auto low = boost::urls::grammar::hexdig_value(text[at + 2]);
  if (high < 0 || low < 0) return std::nullopt;
  return static_cast<char>((high * 16) + low);
}

std::array<char, 3> escape_of(char c) {
  const auto byte = static_cast<unsigned char>(c);
  return {'%', hex_digits[byte / 16], hex_digits[byte % 16]};
}

void append_escape(std::string& out, char c) { out.append(escape_of(c).data(), 3); }

bool is_normal_escape(std::string_view text, std::size_t at) {
  const std::optional<char> byte = escape_at(text, at);
  return byte && !is_unreserved(*byte) && std::ranges::equal(text.substr(at, 3), escape_of(*byte));
}

bool starts_with_dot_segment(std::string_view text) {
  const std::string_view segment = text.substr(0, text.substr(0, 3).find_first_of("/?"));
  return segment == "." || segment == "..";
}

bool append_ipv6(std::string& out, std::string_view host) {
  if (!host.ends_with(']') || has_control_character(host)) return false;
  const std::string written(host.substr(1, host.size() - 2));
  in6_addr address{};
  if (inet_pton(AF_INET6, written.c_str(), &address) != 1) return false;
  std::array<char, INET6_ADDRSTRLEN> shortest{};
  out.append("[").append(inet_ntop(AF_INET6, &address, shortest.data(), shortest.size())) += ']';
  return true;
}

bool append_name(std::string& out, std::string_view name) {
  char previous = '.';
  for (const char c : name) {
    if (!is_unreserved(c) || (c == '.' && previous == '.')) return false;
    previous = c;
  }
  out += name;
  for (char& c : std::span(out).last(name.size())) c = lower(c);
  return !name.empty() && name.size() <= max_host_length;
}

}  // namespace

bool is_unreserved(char c) { return boost::urls::unreserved_chars(c); }

bool has_control_character(std::string_view text) {
  return std::ranges::any_of(text, [](unsigned char c) { return c < ' ' || c == 0x7f; });
}

std::optional<std::uint16_t> parse_port(std::string_view digits) {
  const std::uint64_t port = parse_number(digits).value_or(0);
  if (port == 0 || port > UINT16_MAX) return std::nullopt;
  return static_cast<std::uint16_t>(port);
}

HostAndPort split_authority(std::string_view authority) {
  const std::size_t colon =
      authority.find(':', authority.starts_with('[') ? authority.find(']') : 0);
  if (colon == npos) return {.host = authority, .port = {}};
  return {.host = authority.substr(0, colon), .port = authority.substr(colon + 1)};
}

bool append_normal_host(std::string& out, std::string_view host) {
  if (host.starts_with('[')) return append_ipv6(out, host);
  return host.find('%') == npos ? append_name(out, host) : append_name(out, percent_decode(host));
}

bool is_normal_target(std::string_view target) {
  if (!target.starts_with('/')) return false;
  for (std::size_t at = 1; at < target.size(); ++at) {
    const char c = target[at];
    if (!target_chars(c) && !is_normal_escape(target, at)) return false;
    if (c == '.' && target[at - 1] == '/' && starts_with_dot_segment(target.substr(at))) {
      return false;
    }
  }
  return true;
}

std::string sendable_target(std::string_view target) {
  std::string sendable;
  bool in_path = true;
  for (const char c : target) {
    in_path = in_path && c != '?';
    const auto byte = static_cast<unsigned char>(c);
    // Some servers read a backslash as a slash, which would bring dot segments back.
    if (byte <= ' ' || byte > '~' || (in_path && c == '\\')) {
      append_escape(sendable, c);
    } else {
      sendable += c;
    }
  }
  return sendable;
}

std::string remove_dot_segments(std::string_view path) {
  std::string kept;
  while (!path.empty()) {
    const std::string_view segment = path.substr(0, path.find('/', 1));
    path.remove_prefix(segment.size());
    const std::string name = percent_decode(segment.substr(1));
    if (name != "." && name != "..") {
      kept += segment;
      continue;
    }
    if (name == ".." && !kept.empty()) kept.resize(kept.rfind('/'));
    if (path.empty()) kept += '/';
  }
  return kept.empty() ? "/" : kept;
}

std::string normal_escapes(std::string_view text) {
  std::string normal;
  normal.reserve(text.size());
  for (std::size_t at = 0; at < text.size(); ++at) {
    const std::optional<char> escaped = escape_at(text, at);
    const char c = escaped.value_or(text[at]);
    if (escaped ? is_unreserved(c) : target_chars(c)) {
      normal += c;
    } else {
      append_escape(normal, c);
    }
    if (escaped) at += 2;
  }
  return normal;
}

}  // namespace mm
