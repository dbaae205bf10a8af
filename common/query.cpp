#include "common/query.h"

#include "common/encoding.h"
#include "common/text.h"

namespace mm {

std::vector<std::string> query_values(std::string_view query, std::string_view name) {
  std::vector<std::string> values;
  for (const std::string_view parameter : split(query, '&')) {
    const auto [found, escaped] = cut(parameter, '=');
    if (found != name) continue;
    std::string value(escaped);
    // A form writes a blank as a plus sign, but a URL that was pasted in whole has its own.
    if (value.find("://") == npos) std::ranges::replace(value, '+', ' ');
    values.push_back(percent_decode(value));
  }
  return values;
}

std::string query_value(std::string_view query, std::string_view name) {
  const std::vector<std::string> values = query_values(query, name);
  return values.empty() ? "" : values.back();
}

}  // namespace mm
