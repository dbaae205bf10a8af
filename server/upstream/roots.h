#pragma once

#include <curl/curl.h>

#include "config/settings.h"

namespace mm {

// Has a transfer trust the system's roots, or --upstream-ca. The transfers of one Multi share them.
void trust_roots(CURL* transfer, const UpstreamSettings& settings);

}  // namespace mm
