#include "common/clock.h"

#include <array>
#include <ctime>

namespace mm {
namespace {

// The program never leaves the C locale, so names of days and months are English.
std::string format(Time time, const char* layout) {
  const std::time_t seconds =
      std::chrono::floor<std::chrono::seconds>(time).time_since_epoch().count();
  std::tm parts{};
  gmtime_r(&seconds, &parts);
  std::array<char, 64> text{};
  return {text.data(), std::strftime(text.data(), text.size(), layout, &parts)};
}

}  // namespace

std::string http_date(Time time) { return format(time, "%a, %d %b %Y %H:%M:%S GMT"); }

std::string iso_date(Time time) { return format(time, "%Y-%m-%dT%H:%M:%SZ"); }

std::optional<Time> parse_http_date(std::string_view text) {
  if (text.empty()) return std::nullopt;
  const std::string terminated(text);
  for (const char* layout :
       {"%a, %d %b %Y %H:%M:%S GMT", "%A, %d-%b-%y %H:%M:%S GMT", "%a %b %d %H:%M:%S %Y"}) {
    std::tm parts{};
    const char* rest = strptime(terminated.c_str(), layout, &parts);
    if (rest != nullptr && *rest == '\0') return Time(std::chrono::seconds(timegm(&parts)));
  }
  return std::nullopt;
}

}  // namespace mm
