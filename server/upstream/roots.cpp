#include "server/upstream/roots.h"

#include <openssl/err.h>
#include <openssl/ssl.h>

#include <memory>

#include "config/machine.h"

namespace mm {
namespace {

// For this long after a change to the roots, a connection may still use the old ones.
constexpr long seconds_kept = 60;

}  // namespace

void trust_roots(CURL* transfer, const UpstreamSettings& settings) {
  // libcurl knows only where the system that built it keeps its roots.
  const std::filesystem::path& roots = settings.roots.empty() ? system_roots() : settings.roots;
  if (!roots.empty()) {
    curl_easy_setopt(transfer, CURLOPT_CAINFO, roots.c_str());
    curl_easy_setopt(transfer, CURLOPT_PROXY_CAINFO, roots.c_str());
  }
  // Parsing a bundle costs far more than a handshake, so libcurl is to keep it. It does so only if
  // it has no folder of roots. Beside --upstream-ca, that folder supplies the system's.
  curl_easy_setopt(transfer, CURLOPT_CA_CACHE_TIMEOUT, seconds_kept);
  if (!settings.ca_file.empty()) {
    curl_easy_setopt(transfer, CURLOPT_CAINFO, settings.ca_file.c_str());
  } else if (!roots.empty()) {
    curl_easy_setopt(transfer, CURLOPT_CAPATH, nullptr);
  }
}

Result<void> check_roots(const UpstreamSettings& settings) {
  if (settings.ca_file.empty()) return {};
  const std::unique_ptr<X509_STORE, void (*)(X509_STORE*)> store(X509_STORE_new(), X509_STORE_free);
  const bool is_loaded = X509_STORE_load_file(store.get(), settings.ca_file.c_str()) == 1;
  ERR_clear_error();
  if (is_loaded) return {};
  return invalid("--upstream-ca: no certificate can be read from " + settings.ca_file.string(),
                 "name a PEM file of CA certificates");
}

}  // namespace mm
