#pragma once

#include <string_view>

namespace mm {

std::string_view version();

}  // namespace mm
