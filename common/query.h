#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace mm {

// The decoded values of a parameter in a query or a form.
std::vector<std::string> query_values(std::string_view query, std::string_view name);
// The last of those values, or an empty string.
std::string query_value(std::string_view query, std::string_view name);

}  // namespace mm
