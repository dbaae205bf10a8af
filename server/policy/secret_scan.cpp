#include "server/policy/secret_scan.h"

#include <algorithm>
#include <array>
#include <cctype>

#include "common/text.h"

namespace mm {
namespace {

constexpr std::size_t longest_name = 64;
constexpr std::size_t shortest_secret = 8;

bool is_name_character(unsigned char c) { return std::isalnum(c) != 0 || c == '_' || c == '-'; }

bool is_value_character(char c) {
  return is_name_character(c) || c == '.' || c == '%' || c == '+' || c == '/';
}

// Whether a value starts the text that is neither a word nor a version.
bool starts_with_secret(std::string_view text) {
  text = trim(text.substr(0, longest_name), " \t\r\n\"'\\");
  const std::string_view value(text.begin(), std::ranges::find_if_not(text, is_value_character));
  const bool is_version = parse_number(cut(value, '.').first) && value.find('.') != npos;
  const std::size_t shortest =
      value.find_first_of("0123456789-") == npos ? 2 * shortest_secret : shortest_secret;
  return value.size() >= shortest && !is_version;
}

bool is_signature_name(std::string_view name) {
  return name == "sig" || name == "u0026sig" || name.ends_with("signature");
}

bool is_secret_name(std::string_view name) {
  static constexpr auto endings =
      std::to_array<std::string_view>({"accesskey", "access_key", "apikey", "api_key",
                                       "authorization", "jwt", "password", "secret", "token"});
  // These say where a listing goes on.
  static constexpr auto cursors = std::to_array<std::string_view>({"continuation", "next", "page"});
  return std::ranges::any_of(endings, [&](auto ending) { return name.ends_with(ending); }) &&
         std::ranges::none_of(cursors, [&](auto part) { return name.find(part) != npos; });
}

bool has_secret_after(std::string_view text, std::string_view separators,
                      bool (*is_named)(std::string_view)) {
  for (std::size_t at = text.find_first_of(separators); at != npos;
       at = text.find_first_of(separators, at + 1)) {
    const std::size_t from = at - std::min(at, longest_name);
    const std::string_view before = trim(text.substr(from, at - from), " \t\"'\\");
    const std::string_view name(
        std::ranges::find_if_not(before.rbegin(), before.rend(), is_name_character).base(),
        before.end());
    if (is_named(lower(name)) && starts_with_secret(text.substr(at + 1))) return true;
  }
  return false;
}

}  // namespace

bool has_link_signature(std::string_view text) {
  return has_secret_after(text, "=", is_signature_name);
}

bool has_named_secret(std::string_view text) {
  return has_link_signature(text) || has_secret_after(text, "=:>", is_secret_name);
}

}  // namespace mm
