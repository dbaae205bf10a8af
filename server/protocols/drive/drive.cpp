#include "server/protocols/drive/drive.h"

namespace mm {

bool Drive::serves(const Url& url) const {
  return url.host() == "drive.google.com" || url.host() == "drive.usercontent.google.com";
}

Url Drive::without_ticket(Url url) const {
  return url.without_parameters([](std::string_view name) { return name == "uuid"; });
}

}  // namespace mm
