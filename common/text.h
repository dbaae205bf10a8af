#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

namespace mm {

inline constexpr auto npos = std::string_view::npos;

// Case means ASCII case throughout, whatever the locale.
constexpr char lower(char c) { return c >= 'A' && c <= 'Z' ? static_cast<char>(c + 32) : c; }
std::string lower(std::string_view text);
bool iequals(std::string_view a, std::string_view b);
bool istarts_with(std::string_view text, std::string_view prefix);

std::string_view trim(std::string_view text, std::string_view blanks = " \t\r\n");

// The trimmed, non-empty parts.
std::vector<std::string_view> split(std::string_view text, char separator);

// What is before and after the first separator; without one, the text and nothing.
std::pair<std::string_view, std::string_view> cut(std::string_view text, char separator);

// Decimal digits only, up to 2^63 - 1 so that the value is also a file offset.
std::optional<std::uint64_t> parse_number(std::string_view digits);

// Escapes all but printable ASCII as \xNN, so that foreign text cannot add a line or a header.
std::string printable(std::string_view text);
// The same for text that people read, where other alphabets stay as they are.
std::string without_controls(std::string_view text);

struct TextHash {
  using is_transparent = void;
  std::size_t operator()(std::string_view text) const {
    return std::hash<std::string_view>{}(text);
  }
};

// Can be searched with a view.
template <class Value>
using TextMap = std::unordered_map<std::string, Value, TextHash, std::equal_to<>>;

}  // namespace mm
