#pragma once

#include <curl/curl.h>

#include <memory>
#include <string>
#include <vector>

#include "config/settings.h"
#include "server/upstream/signing.h"

// What the two ways of driving libcurl, CurlEasy and BlockingHttpClient, have in common.
namespace mm {

using CurlList = std::unique_ptr<curl_slist, void (*)(curl_slist*)>;
CurlList curl_list(const std::vector<std::string>& items);

// The --connect-to entries that apply to the parent or the bucket: only those that name a host.
std::vector<std::string> routes_to_own(const UpstreamSettings& settings);

// Has libcurl sign the request, and adds the fields that this needs to `lines`. libcurl 7.88 signs
// the path and query as they stand, and even a line that only keeps a field from being sent.
void sign(CURL* handle, const Signing& signing, std::string_view body,
          std::vector<std::string>& lines);

}  // namespace mm
