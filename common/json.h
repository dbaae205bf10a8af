#pragma once

#include <nlohmann/json.hpp>
#include <string>
#include <string_view>

#include <cstdint>
#include <optional>
#include "common/result.h"

namespace mm {

constexpr std::size_t max_json_depth = 64;

// Reads JSON as people save it: with a BOM, in UTF-16, with comments or trailing commas. A key
// that is repeated with another value is an error. Errors name the line or the key, and quote no
// value, which could be a secret.
Result<nlohmann::json> parse_json(std::string_view text);

// The same for JSON that a program has written, with none of those allowances.
Result<nlohmann::json> parse_strict_json(std::string_view text);

// Helpers for scanning such text. closing_quote() returns the text's size if the string never ends.
// comment_length() returns 0 unless the text starts with a whole comment.
std::size_t closing_quote(std::string_view text, std::size_t opening);
std::size_t comment_length(std::string_view text);

// The "<<<<<<<", "|||||||", "=======" or ">>>>>>>" that git has started this line with, if any.
std::string_view conflict_marker_in(std::string_view line);

// Replaces invalid UTF-8 where nlohmann's dump() would throw.
std::string dump_json(const nlohmann::json& value, int indent = -1);

// For documents from other programs. Each gives an empty value if the text is malformed, or
// `object` has no such member of that type.
nlohmann::json json_or_null(std::string_view text);
std::string_view string_in(const nlohmann::json& object, std::string_view name);
std::optional<std::uint64_t> count_in(const nlohmann::json& object, std::string_view name);
const nlohmann::json& member_in(const nlohmann::json& object, std::string_view name);

}  // namespace mm
