#include "server/net/connection.h"

#include <spdlog/spdlog.h>

#include <array>

#include "common/text.h"
#include "common/url.h"
#include "server/metrics/metrics.h"
#include "server/net/authority.h"
#include "server/net/tunnel.h"

namespace mm {
namespace {

constexpr char tls_handshake_record = 0x16;
constexpr Duration linger_limit = 2s;
// A tunnelled protocol may be silent for a long time between bytes.
constexpr int tunnel_timeout_factor = 10;

metrics::Counter failed_handshakes("intercept_failures_total",
                                   "Failed TLS handshakes with clients, in intercepted tunnels.");

}  // namespace

Connection::Connection(const Executor& executor, Fd socket, Peer peer, const Service& service)
    : service_(service),
      socket_(executor, std::move(socket)),
      writer_(service.disk),
      request_{.peer = std::move(peer)} {}

Transport& Connection::transport() {
  return layers_.empty() ? static_cast<Transport&>(socket_) : *layers_.back();
}

Task<> Connection::serve() {
  bool more = co_await open();
  while (more) more = co_await serve_request();
  if (phase_ != Phase::tunnel) co_await close();
}

Task<bool> Connection::open() {
  if (!service_.tls) co_return true;
  const bool speaks_tls = co_await client_speaks_tls();
  if (speaks_tls) {
    const Result<void> started = co_await start_tls(*service_.tls);
    request_.peer.tls = true;
    co_return started.has_value();
  }
  if (reader_.unread().empty()) co_return false;
  const Error error{Errc::invalid, "this port speaks TLS", "start its address with https://"};
  may_continue_ = false;
  writer_.start(transport());
  co_await service_.handler.refuse(request_, *this, error);
  co_return false;
}

Task<bool> Connection::client_speaks_tls() {
  if (reader_.unread().empty()) co_await reader_.receive(transport());
  co_return reader_.unread().starts_with(tls_handshake_record);
}

Task<Result<void>> Connection::start_tls(SSL_CTX& context) {
  layers_.push_back(std::make_unique<TlsTransport>(transport(), context, reader_.take_unread()));
  Result<void> result = co_await layers_.back()->handshake();
  if (!result) layers_.pop_back();
  co_return result;
}

// Whether another request may follow.
Task<bool> Connection::serve_request() {
  reader_.start(request_);
  phase_ = Phase::idle;
  phase_began_ = now();
  Result<bool> parsed = reader_.parse_head();
  while (parsed && !*parsed) {
    const bool received = co_await reader_.receive(transport());
    if (!received) co_return false;
    parsed = reader_.parse_head();
  }

  phase_ = Phase::busy;
  body_requested_ = false;
  writer_.start(transport());
  if (parsed) {
    co_await service_.handler.handle(request_, *this);
  } else {
    may_continue_ = false;
    co_await service_.handler.refuse(request_, *this, parsed.error());
  }

  if (!writer_.finished() || phase_ == Phase::tunnel) co_return false;
  if (accepted_) co_return co_await enter(*accepted_);
  const bool goes_on = may_continue_ && writer_.keeps_alive();
  co_return goes_on;
}

Task<bool> Connection::enter(Interception interception) {
  accepted_.reset();
  reader_.start(request_);
  phase_ = Phase::idle;
  phase_began_ = now();
  interception.tls = co_await client_speaks_tls();
  request_.peer.interception = interception;
  if (!interception.tls) co_return true;

  const Url url = Url::parse("https://" + interception.authority).value();
  const Result<std::shared_ptr<SSL_CTX>> context = service_.authority()->context_for(url.host());
  Result<void> started;
  if (context) {
    started = co_await start_tls(**context);
  } else {
    started = context.error();
  }
  if (!started) {
    failed_handshakes.add();
    spdlog::warn("TLS with {} for {} failed: {}; have that client trust /ca.pem, as /env.sh does",
                 request_.peer.name, url.host(), printable(started.error().cause));
  }
  co_return started.has_value();
}

Task<> Connection::close() {
  if (phase_ == Phase::busy && !writer_.finished()) {
    co_await transport().abort();
  } else {
    co_await transport().end();
  }
  // Closing over unread bytes sends a reset, which could overtake the response.
  phase_ = Phase::closing;
  phase_began_ = now();
  std::array<char, 4096> discarded{};
  std::optional<std::size_t> count = 1;
  while (count.value_or(0) != 0) count = co_await socket_.read_some(discarded);
}

void Connection::check_timeout(Instant time) {
  switch (phase_) {
    case Phase::idle:  // Limits the whole head, so that a trickle cannot hold a connection slot.
      if (time - phase_began_ > service_.idle_timeout) socket_.close();
      break;
    case Phase::busy:
      if (socket_.waiting_since() < time - service_.idle_timeout) socket_.reset();
      break;
    case Phase::closing:
      if (time - phase_began_ > linger_limit) socket_.close();
      break;
    case Phase::tunnel: break;
  }
}

void Connection::drain() {
  may_continue_ = false;
  if (phase_ == Phase::idle) socket_.close();
}

Task<Result<std::string_view>> Connection::read_body() {
  const bool first = !std::exchange(body_requested_, true);
  if (first && request_.has_body && request_.version >= 11 &&
      request_.headers.lists("Expect", "100-continue")) {
    co_await transport().write("HTTP/1.1 100 Continue\r\n\r\n", "");
  }
  co_return co_await reader_.read_body(transport());
}

void Connection::begin(const ResponseHead& head) {
  writer_.begin(request_, head, may_continue_ && reader_.has_ended() && reader_.wants_keep_alive());
}

Task<bool> Connection::keep_waiting(std::optional<ExpectedHead> expected) {
  // A client that has only closed its sending side is still there, which a write can tell.
  if (writer_.advance_head(request_, expected)) co_return co_await flush();
  co_return !socket_.has_peer_closed();
}

Task<> Connection::tunnel(Fd upstream) {
  SocketTransport far_end(co_await this_executor(), std::move(upstream));
  begin({.reason = "Connection established"});
  const bool sent = co_await finish("");
  if (!sent) co_return;
  phase_ = Phase::tunnel;
  Tunnel tunnel(transport(), socket_, far_end);
  std::string received = reader_.take_unread();
  tunnelled_ =
      co_await tunnel.run(std::move(received), tunnel_timeout_factor * service_.idle_timeout);
}

Task<> Connection::intercept(Interception interception) {
  begin({.reason = "Connection established"});
  const bool sent = co_await finish("");
  if (sent) accepted_ = std::move(interception);
}

}  // namespace mm
