#pragma once

#include "server/formats/report.h"

namespace mm::formats {

// The licence in a model's metadata. Empty if it states none.
std::string licence_in_metadata(const Json& metadata);

// The licence in the header fields of a Python package's METADATA.
std::string licence_in_package(std::string_view fields);

}  // namespace mm::formats
