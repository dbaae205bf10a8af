#pragma once

#include <filesystem>

namespace mm {

// A file that ships with the project, by its path from the root.
inline std::filesystem::path example_file(const std::filesystem::path& path) {
  return MODELMIRROR_SOURCE_DIR / path;
}

}  // namespace mm
