#pragma once

#include <span>
#include <string_view>

namespace mm {

struct WebFile {
  std::string_view path;  // Below web/ui.
  std::string_view text;
};

// The build writes this; see cmake/embed.cmake.
std::span<const WebFile> web_files();

}  // namespace mm
