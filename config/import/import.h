#pragma once

#include <nlohmann/json.hpp>

#include "common/result.h"

namespace mm {

struct Imported {
  nlohmann::json map;
  std::vector<std::string> notes;
};

// Makes a map of a request_hook.py, a pooch registry, a list of checksums or URLs, or aria2's
// input, whichever the file is. An error names the line.
Result<Imported> import_map(std::string_view file_name, std::string_view content,
                            std::string_view base);

}  // namespace mm
