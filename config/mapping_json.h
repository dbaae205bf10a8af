#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>

#include "common/result.h"
#include "config/mapping.h"

namespace mm {

// One member of a map's "mappings". The value is a source, a list of sources or an object.
Result<Mapping> read_mapping(std::string_view url, const nlohmann::json& value,
                             std::string_view base);

// Fills in a leading {BASE}.
Result<std::string> expand_base(std::string_view source, std::string_view base);

}  // namespace mm
