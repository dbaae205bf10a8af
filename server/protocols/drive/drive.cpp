#include "server/protocols/drive/drive.h"

#include <fmt/ranges.h>

#include "common/text.h"

namespace mm {

bool Drive::serves(const Url& url) const {
  return url.host() == "drive.google.com" || url.host() == "drive.usercontent.google.com";
}

Url Drive::without_ticket(Url url) const {
  const auto [location, query] = cut(url.spelling(), '?');
  std::vector<std::string_view> parameters = split(query, '&');
  if (std::erase_if(parameters, [](auto each) { return each.starts_with("uuid="); }) == 0)
    return url;
  return Url::parse(fmt::format("{}?{}", location, fmt::join(parameters, "&"))).value();
}

}  // namespace mm
