#pragma once

#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <string_view>

#include "common/result.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size);

namespace mm::fuzz {

// How many inputs have got past the parser. A run in which none does has shown little.
inline std::size_t accepted = 0;

inline std::string_view text_of(const std::uint8_t* data, std::size_t size) {
  return {reinterpret_cast<const char*>(data), size};
}

inline void require(bool holds, const char* property) {
  if (holds) return;
  std::ignore = std::fprintf(stderr, "does not hold: %s\n", property);
  std::abort();
}

inline bool is_one_line(std::string_view text) {
  return text.find_first_of(std::string_view("\r\n\0\x1b", 4)) == std::string_view::npos;
}

inline void require_helpful(const Error& error) {
  require(!error.cause.empty() && !error.remedy.empty(), "an error has a cause and a remedy");
  require(is_one_line(error.message()), "an error is one line");
}

}  // namespace mm::fuzz
