#include "server/upstream/roots.h"

#include <openssl/err.h>
#include <openssl/ssl.h>

#include <memory>
#include <string_view>

#include "config/system_roots.h"

namespace mm {
namespace {

// So long after a change to the roots, a connection may still go by the old ones.
constexpr long seconds_kept = 60;

CURLcode add_folder(CURL* /*transfer*/, void* context, void* folder) {
  const int added =
      SSL_CTX_load_verify_dir(static_cast<SSL_CTX*>(context), static_cast<const char*>(folder));
  return added == 1 ? CURLE_OK : CURLE_SSL_CACERT_BADFILE;
}

bool uses_our_openssl() {
  const char* library = curl_version_info(CURLVERSION_NOW)->ssl_version;
  return library != nullptr &&
         std::string_view(library).starts_with("OpenSSL/" OPENSSL_MSTR(OPENSSL_VERSION_MAJOR) ".");
}

// Parsing a system's bundle costs far more than the handshake that it is for.
void share_roots(CURL* transfer) {
  curl_easy_setopt(transfer, CURLOPT_CA_CACHE_TIMEOUT, seconds_kept);
  // libcurl keeps nothing if it also knows of a folder of roots, as Debian's does. So OpenSSL is
  // told of that folder directly.
  static const bool is_possible = uses_our_openssl();
  char* folder = nullptr;
  curl_easy_getinfo(transfer, CURLINFO_CAPATH, &folder);
  if (!is_possible || folder == nullptr) return;
  curl_easy_setopt(transfer, CURLOPT_SSL_CTX_FUNCTION, add_folder);
  curl_easy_setopt(transfer, CURLOPT_SSL_CTX_DATA, folder);
  curl_easy_setopt(transfer, CURLOPT_CAPATH, nullptr);
}

}  // namespace

void trust_roots(CURL* transfer, const UpstreamSettings& settings) {
  // libcurl knows only where the system that built it keeps its roots.
  if (const auto& roots = system_roots(); !roots.empty()) {
    curl_easy_setopt(transfer, CURLOPT_CAINFO, roots.c_str());
    curl_easy_setopt(transfer, CURLOPT_PROXY_CAINFO, roots.c_str());
  }
  if (!settings.ca_file.empty())
    curl_easy_setopt(transfer, CURLOPT_CAINFO, settings.ca_file.c_str());
  share_roots(transfer);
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
