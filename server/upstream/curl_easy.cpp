#include "server/upstream/curl_easy.h"

#include <fmt/format.h>

#include "common/text.h"
#include "server/upstream/roots.h"
#include "server/upstream/upstream_metrics.h"

namespace mm {

CurlEasy::CurlEasy(const Executor& executor, const UpstreamConfig& upstream_config, Url url,
                   Purpose purpose)
    : multi_(CurlMulti::of(executor)),
      upstream_config_(upstream_config),
      url_(std::move(url)),
      purpose_(purpose),
      handle_(curl_easy_init(), curl_easy_cleanup) {
  if (!handle_) throw std::bad_alloc();
  const UpstreamSettings& settings = upstream_config.settings;
  set(CURLOPT_URL, url_.spelling().c_str());
  set(CURLOPT_PROTOCOLS_STR, "http,https");
  set(CURLOPT_PATH_AS_IS, 1L);
  set(CURLOPT_NOSIGNAL, 1L);
  set(CURLOPT_ERRORBUFFER, detail_.data());
  set(CURLOPT_TCP_KEEPALIVE, 1L);
  // Or giving up on a host would block this thread until its name look-up ends.
  set(CURLOPT_QUICK_EXIT, 1L);
  // Always set, since the environment may name this very mirror as the proxy.
  set(CURLOPT_PROXY, proxy_for(url_, purpose, settings).c_str());
  set(CURLOPT_NOPROXY, settings.no_proxy.c_str());
  set(CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L);
  set_list(CURLOPT_PROXYHEADER, {"Via: " + upstream_config.via});
  set_list(CURLOPT_CONNECT_TO,
           purpose == Purpose::parent ? routes_to_own(settings) : settings.connect_to);
  trust_roots(handle(), settings);

  const curl_opensocket_callback on_open = [](void* self, curlsocktype, curl_sockaddr* address) {
    return static_cast<CurlEasy*>(self)->open_socket(*address);
  };
  set(CURLOPT_OPENSOCKETFUNCTION, on_open);
  set(CURLOPT_OPENSOCKETDATA, this);
}

CurlEasy::~CurlEasy() { stop(); }

void CurlEasy::set_list(CURLoption option, const std::vector<std::string>& items) {
  set(option, lists_.emplace_back(curl_list(items)).get());
}

void CurlEasy::start() {
  const Result<void> allowed = check_name(url_, purpose_, upstream_config_.settings);
  if (!allowed) fail(allowed.error());
  if (outcome_) return;
  upstream_metrics::request(url_);
  multi_.add(handle(), *this);
}

void CurlEasy::stop() {
  // In HTTP/2, the next response would wait behind what is in flight of an unfinished one.
  set(CURLOPT_FORBID_REUSE, 1L);
  multi_.remove(handle());
  set(CURLOPT_FORBID_REUSE, 0L);
}

ConnectionGroup& CurlEasy::join_group(const std::string& name) {
  group_ = multi_.pool().group(name);
  group_->lend_to(handle());
  return *group_;
}

void CurlEasy::fail(Error error) {
  if (!outcome_) {
    upstream_metrics::failure(url_, error.code);
    outcome_ = std::move(error);
  }
  wake();
}

void CurlEasy::cancel() {
  stop();
  if (!outcome_) outcome_ = Error{Errc::broken_off, "the transfer was cancelled", "try again"};
  wake();
}

Task<> CurlEasy::wait(Instant deadline) {
  if (now() < deadline) co_return co_await idle_until(deadline);
  fail({Errc::timeout, fmt::format("{} stayed silent", url_.authority()),
        "try again, or raise --stall-timeout"});
}

// The one place where a resolved address is known before anything is sent to it.
curl_socket_t CurlEasy::open_socket(const curl_sockaddr& address) {
  const std::optional<Endpoint> endpoint = Endpoint::from(address.addr);
  if (!endpoint) return CURL_SOCKET_BAD;
  // With a parent proxy, the address is the operator's own choice.
  if (proxy_for(url_, purpose_, upstream_config_.settings).empty()) {
    const Result<void> allowed =
        check_address(url_, *endpoint, purpose_, upstream_config_.settings, upstream_config_.self);
    if (!allowed) {
      refusal_ = allowed.error();
      return CURL_SOCKET_BAD;
    }
  }
  refusal_.reset();
  const int socket = ::socket(address.family, address.socktype | SOCK_CLOEXEC, address.protocol);
  if (const int error = errno; socket < 0 && (error == EMFILE || error == ENFILE)) {
    refusal_ = disk_error(error, "connect to", url_.authority());
  }
  return socket;
}

void CurlEasy::on_done(CURLcode code) {
  if (code != CURLE_OK) fail(error_for(code));
  if (!outcome_) outcome_.emplace();
  wake();
}

Error CurlEasy::unsupported(CURLoption option) {
  return {Errc::internal, fmt::format("libcurl refused option {}", static_cast<int>(option)),
          "use libcurl 7.88 or later"};
}

Error CurlEasy::error_for(CURLcode code) const {
  if (refusal_ && code == CURLE_COULDNT_CONNECT) return *refusal_;
  const std::string cause =
      fmt::format("{}: {}", url_.authority(),
                  printable(detail_.front() != '\0' ? detail_.data() : curl_easy_strerror(code)));
  switch (code) {
    case CURLE_COULDNT_RESOLVE_HOST:
    case CURLE_COULDNT_RESOLVE_PROXY:
      return {Errc::dns, cause, "check the host's name, and the mirror's DNS or --upstream-proxy"};
    case CURLE_COULDNT_CONNECT:
      return {Errc::unreachable, cause, "check that the mirror can reach that host"};
    case CURLE_OPERATION_TIMEDOUT: return {Errc::timeout, cause, "try again"};
    case CURLE_PEER_FAILED_VERIFICATION:
    case CURLE_SSL_CACERT_BADFILE:
    case CURLE_SSL_ISSUER_ERROR:
      return {Errc::tls, cause, "check the host's name, or give its CA with --upstream-ca"};
    case CURLE_UNSUPPORTED_PROTOCOL:
    case CURLE_URL_MALFORMAT:
    case CURLE_WEIRD_SERVER_REPLY: return {Errc::protocol, cause, "check the URL"};
    default: return {Errc::broken_off, cause, "try again"};
  }
}

}  // namespace mm
