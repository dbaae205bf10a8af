#include "server/upstream/curl_options.h"

#include "common/sha256.h"
#include "common/version.h"

namespace mm {

CurlList curl_list(const std::vector<std::string>& items) {
  curl_slist* list = nullptr;
  for (const std::string& item : items) list = curl_slist_append(list, item.c_str());
  return {list, curl_slist_free_all};
}

std::vector<std::string> routes_to_own(const UpstreamSettings& settings) {
  std::vector<std::string> routes = settings.connect_to;
  std::erase_if(routes, [](const std::string& route) { return route.starts_with(':'); });
  return routes;
}

void sign(CURL* handle, const Signing& signing, std::string_view body,
          std::vector<std::string>& lines) {
  if (signing.key_id.empty()) return;
  curl_easy_setopt(handle, CURLOPT_AWS_SIGV4, ("aws:amz:" + signing.region + ":s3").c_str());
  curl_easy_setopt(handle, CURLOPT_USERNAME, signing.key_id.c_str());
  curl_easy_setopt(handle, CURLOPT_PASSWORD, signing.secret.c_str());
  // libcurl signs every line, and gateways change these fields on the way.
  std::erase_if(lines, [](const std::string& line) {
    return line.ends_with(':') || line.starts_with("Accept") || line.starts_with("Via:") ||
           line.starts_with("User-Agent:");
  });
  curl_easy_setopt(handle, CURLOPT_USERAGENT, ("modelmirror/" + std::string(version())).c_str());
  // The store refuses a body that has another hash.
  lines.push_back("x-amz-content-sha256: " + Sha256::of(body).hex());
  if (!signing.session_token.empty()) {
    lines.push_back("x-amz-security-token: " + signing.session_token);
  }
}

}  // namespace mm
