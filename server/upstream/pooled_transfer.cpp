#include "server/upstream/pooled_transfer.h"

#include <fmt/format.h>
#include <openssl/ssl.h>

#include "common/sha256.h"
#include "common/text.h"
#include "server/policy/secrets.h"

namespace mm {
namespace {

// A TLS close_notify or a stray line end is shorter than this, and a response is longer.
constexpr std::size_t shortest_response = 32;

Purpose purpose_of(const Outgoing& request, const UpstreamSettings& settings) {
  if (request.is_for_parent) return Purpose::parent;
  return request.is_clients_own && settings.is_for_local_job ? Purpose::job_request
                                                             : Purpose::request;
}

// The address rules depend on the purpose, and are applied only when a socket opens. Some kinds of
// credentials authenticate the whole connection.
std::string group_name(const Outgoing& request, const UpstreamSettings& settings) {
  return fmt::format("{} {} {} {} {}", request.url.origin(),
                     static_cast<int>(purpose_of(request, settings)), request.has_body,
                     Sha256::of(credentials_in(request.headers).wire()).hex(), request.caller);
}

bool speaks_http2(const SSL* tls) {
  const unsigned char* name = nullptr;
  unsigned size = 0;
  if (tls != nullptr) SSL_get0_alpn_selected(tls, &name, &size);
  return std::string_view(reinterpret_cast<const char*>(name), size) == "h2";
}

}  // namespace

PooledTransfer::PooledTransfer(const Executor& executor, const UpstreamConfig& upstream_config,
                               const Outgoing& request)
    : CurlEasy(executor, upstream_config, request.url,
               purpose_of(request, upstream_config.settings)),
      faults_(*upstream_config.faults),
      only_reads_(!request.has_body && (request.method == "GET" || request.method == "HEAD")),
      has_tls_proxy_(
          istarts_with(proxy_for(url(), Purpose::request, upstream_config.settings), "https:")),
      group_(join_group(group_name(request, upstream_config.settings))) {
  const bool offers_http2 = !request.has_body && !faults_.has(url(), OriginFaults::Kind::http2);
  set(CURLOPT_HTTP_VERSION,
      static_cast<long>(offers_http2 ? CURL_HTTP_VERSION_2TLS : CURL_HTTP_VERSION_1_1));
  // A write cannot be repeated, so it avoids a connection that the origin may be about to close.
  const Duration longest_idle = only_reads_ ? ConnectionPool::longest_idle : 1s;
  set(CURLOPT_MAXAGE_CONN, static_cast<long>(longest_idle / 1s));
  const curl_prereq_callback before_request = [](void* self, char*, char*, int, int local_port) {
    return static_cast<PooledTransfer*>(self)->may_send(local_port) ? CURL_PREREQFUNC_OK
                                                                    : CURL_PREREQFUNC_ABORT;
  };
  set(CURLOPT_PREREQFUNCTION, before_request);
  set(CURLOPT_PREREQDATA, this);
}

bool PooledTransfer::may_send(int local_port) {
  // libcurl repeats any request whose connection was closed without a response.
  if (has_sent_ && !only_reads_) return false;
  const curl_tlssessioninfo* session = nullptr;
  curl_easy_getinfo(handle(), CURLINFO_TLS_SSL_PTR, &session);
  const bool is_openssl = session->backend == CURLSSLBACKEND_OPENSSL;
  const auto* tls = is_openssl ? static_cast<const SSL*>(session->internals) : nullptr;
  connection_ = speaks_http2(tls) ? nullptr : group_.find(local_port);
  long opened = 0;
  curl_easy_getinfo(handle(), CURLINFO_NUM_CONNECTS, &opened);
  is_reused_ = connection_ ? connection_->requests++ != 0 : opened == 0;
  if (speaks_http2(tls)) return has_sent_ = true;

  if (connection_) connection_->tls = tls;
  const std::size_t unread = connection_ && is_reused_ ? connection_->unread_bytes() : 0;
  // An origin may send a 408 as it closes an idle connection.
  if (unread >= shortest_response && !connection_->has_peer_closed())
    faults_.note(url(), OriginFaults::Kind::overrun);
  const bool sees_all_bytes = connection_ && is_openssl && !has_tls_proxy_;
  const bool is_reusable = sees_all_bytes && !faults_.has(url(), OriginFaults::Kind::overrun);
  if (!is_reusable) set(CURLOPT_FORBID_REUSE, 1L);
  has_declined_connection_ = is_reused_ && (!is_reusable || unread != 0);
  has_sent_ = has_sent_ || !has_declined_connection_;
  return !has_declined_connection_;
}

bool PooledTransfer::has_overrun(CURLcode code) const {
  if (!connection_) return false;
  // What came was no response, so it was the rest of an earlier one.
  if (code == CURLE_UNSUPPORTED_PROTOCOL || code == CURLE_WEIRD_SERVER_REPLY) return is_reused_;
  if (code != CURLE_OK) return false;
  // libcurl closes a connection from which it has read more than the response.
  if (connection_->socket == CURL_SOCKET_BAD) return is_reused_ && promises_to_stay_open();
  return connection_->unread_bytes() >= shortest_response;
}

void PooledTransfer::on_done(CURLcode code) {
  if (std::exchange(has_declined_connection_, false)) {
    repeat_on_new_connection();
    return;
  }
  const bool is_http2_fault = code == CURLE_HTTP2 || code == CURLE_HTTP2_STREAM;
  if (is_http2_fault) faults_.note(url(), OriginFaults::Kind::http2);
  const bool is_overrun = has_overrun(code);
  if (is_overrun) faults_.note(url(), OriginFaults::Kind::overrun);
  if (is_overrun && is_reused_) {
    if (forget_response() && only_reads_ && !std::exchange(has_repeated_, true)) {
      repeat_on_new_connection();
      return;
    }
    fail({Errc::wrong_bytes, fmt::format("{} sent more bytes than it announced", url().authority()),
          "try again"});
  }
  CurlEasy::on_done(code);
}

void PooledTransfer::repeat_on_new_connection() {
  stop();
  set(CURLOPT_FRESH_CONNECT, 1L);
  start();
}

}  // namespace mm
