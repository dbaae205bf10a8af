#pragma once

#include <curl/curl.h>

#include "common/result.h"
#include "config/settings.h"

namespace mm {

// Has a transfer trust the system's roots, or --upstream-ca. The transfers of one CurlMulti share
// them.
void trust_roots(CURL* transfer, const UpstreamSettings& settings);

// Whether --upstream-ca, if it is set, holds a certificate.
Result<void> check_roots(const UpstreamSettings& settings);

}  // namespace mm
