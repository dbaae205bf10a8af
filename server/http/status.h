#pragma once

#include <string_view>

#include "common/result.h"

namespace mm {

std::string_view usual_reason(int status);

// How an error looks in HTTP.
struct ErrorStatus {
  int status = 500;
  std::string_view reason;       // Some clients show only the reason phrase.
  std::string_view proxy_error;  // RFC 9209 2.3
};

ErrorStatus status_of(const Error& error);

}  // namespace mm
