#pragma once

#include <string>
#include <string_view>

namespace mm {

constexpr std::string_view utf8_bom = "\xef\xbb\xbf";

std::string_view without_bom(std::string_view text);

// A text file as people save it: drops a BOM, and converts UTF-16 that has one, which Windows
// PowerShell writes by default.
std::string as_utf8(std::string_view bytes);

}  // namespace mm
