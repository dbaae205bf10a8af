#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace mm {

std::string to_hex(std::string_view bytes);
std::optional<std::string> from_hex(std::string_view hex);

std::string to_base64(std::string_view bytes);
std::optional<std::string> from_base64(std::string_view base64);

// Leaves a malformed escape as it is.
std::string percent_decode(std::string_view text);
// Escapes all but RFC 3986's unreserved characters and those in `keep`.
std::string percent_encode(std::string_view text, std::string_view keep = "");

// Quoted where a POSIX shell would otherwise split or expand it.
std::string shell_word(std::string_view text);

}  // namespace mm
