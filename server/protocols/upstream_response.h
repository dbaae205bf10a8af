#pragma once

#include <string>
#include <vector>

#include "common/headers.h"
#include "common/url.h"

namespace mm {

struct UpstreamHead {
  int status = 0;
  std::string reason;
  Headers headers;
};

// The head of upstream's last response to a request, and the redirects that led there.
struct UpstreamResponse {
  Url url;
  UpstreamHead head;
  std::vector<Headers> redirects;
  Url asked;
  Headers forwarded;                 // The client's fields that the request had.
  std::vector<std::string> cookies;  // Those that the redirects have set, as libcurl lists them.
  std::vector<Url> targets;          // Where each of the redirects has led.
};

}  // namespace mm
