#include "common/clock.h"

#include <fmt/chrono.h>
#include <ctime>

namespace mm {
namespace {

std::tm utc(Time time) {
  return fmt::gmtime(std::chrono::floor<std::chrono::seconds>(time).time_since_epoch().count());
}

}  // namespace

std::string http_date(Time time) { return fmt::format("{:%a, %d %b %Y %H:%M:%S} GMT", utc(time)); }

std::string iso_date(Time time) { return fmt::format("{:%Y-%m-%dT%H:%M:%S}Z", utc(time)); }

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
