#include "server/net/listener.h"

#include <fcntl.h>
#include <spdlog/spdlog.h>
#include <sys/socket.h>

#include <array>
#include <atomic>
#include <boost/asio/posix/basic_stream_descriptor.hpp>
#include <boost/asio/post.hpp>
#include <condition_variable>
#include <deque>
#include <unordered_set>

#include "common/completion.h"
#include "common/on_exit.h"
#include "server/metrics/metrics.h"
#include "server/net/congestion.h"
#include "server/net/connection.h"

namespace mm {
namespace {

using Acceptor = asio::posix::basic_stream_descriptor<Executor>;

constexpr std::size_t accepts_in_a_turn = 512;

metrics::Gauge open_connections("connections", "Open client connections.");
metrics::Counter turned_away("connections_refused_total",
                             "Connections turned away at --max-connections or the limit on files.");

Endpoint endpoint_of(const Fd& socket, int (*get_name)(int, sockaddr*, socklen_t*)) {
  sockaddr_storage storage{};
  socklen_t size = sizeof storage;
  auto* name = reinterpret_cast<sockaddr*>(&storage);
  get_name(socket.get(), name, &size);
  return Endpoint::from(*name).value_or(Endpoint());
}

Peer peer_of(const Fd& socket) {
  const Endpoint remote = endpoint_of(socket, ::getpeername);
  return {
      .remote = remote, .local = endpoint_of(socket, ::getsockname), .name = remote.address.str()};
}

bool is_local(const Peer& peer) {
  return peer.remote.address.is_loopback() || peer.remote.address == peer.local.address;
}

// Refuses a connection cheaply: no buffer, no task, and the descriptor only for a moment.
void turn_away(const Fd& socket, bool speaks_tls) {
  constexpr std::string_view internal_error_alert("\x15\x03\x03\x00\x02\x02\x50", 7);
  constexpr std::string_view status =
      "HTTP/1.1 503 Too many connections\r\n"
      "Proxy-Status: modelmirror; error=connection_limit_reached; "
      "details=\"try again, or raise --max-connections and the limit on open files\"\r\n"
      "Retry-After: 1\r\nContent-Length: 0\r\nConnection: close\r\n\r\n";
  if (!socket) return;
  turned_away.add();
  static thread_local Instant next_warning;
  if (now() >= next_warning) {
    spdlog::warn(
        "clients are being turned away; raise --max-connections and the limit on open files");
    next_warning = now() + 1min;
  }
  const std::string_view response = speaks_tls ? internal_error_alert : status;
  std::array<char, 4096> request{};
  ::send(socket.get(), response.data(), response.size(), MSG_NOSIGNAL);
  ::recv(socket.get(), request.data(), request.size(), 0);
}

Fd accept_from(Acceptor& acceptor) {
  return Fd(::accept4(acceptor.native_handle(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC));
}

Fd spare_descriptor() { return Fd(::open("/dev/null", O_RDONLY | O_CLOEXEC)); }

}  // namespace

class Listener::State {
 public:
  State(ListeningSocket socket, Service service, const std::vector<Executor>& executors)
      : service_(std::move(service)) {
    for (const Executor& executor : executors) {
      spawn(executor, watch(lanes_.emplace_back(Lane{executor})));
    }
    spawn(executors.front(), accept(std::move(socket.fd)));
  }

  void stop_accepting() {
    asio::post(lanes_.front().executor, [this] {
      if (acceptor_ != nullptr) acceptor_->close();
    });
  }

  void tell_all(void (Connection::*order)()) {
    for (Lane& lane : lanes_) {
      asio::post(lane.executor, [&lane, order] {
        for (Connection* connection : lane.connections) (connection->*order)();
      });
    }
  }

  bool wait_until_empty(Instant deadline) {
    std::unique_lock lock(mutex_);
    return emptied_.wait_until(lock, deadline, [this] { return count_ == 0; });
  }

  [[nodiscard]] std::size_t count() const { return count_; }

 private:
  // The connections of one thread.
  struct Lane {
    Executor executor;
    std::unordered_set<Connection*> connections;
  };

  Task<> accept(Fd socket) {
    Acceptor acceptor(lanes_.front().executor, socket.release());
    acceptor_ = &acceptor;
    Fd spare = spare_descriptor();
    while (acceptor.is_open()) {
      if (Fd client = accept_from(acceptor)) {
        admit(std::move(client));
        // Yielding after every accept would delay all the clients still in the queue.
        if (admitted_ % accepts_in_a_turn == 0) co_await yield();
      } else if (errno == EAGAIN) {
        co_await acceptor.async_wait(Acceptor::wait_read, as_values);
      } else if (errno != ECONNABORTED && errno != EINTR) {
        // Out of descriptors: free the spare one, to accept a waiting client and refuse it.
        spare = Fd();
        turn_away(accept_from(acceptor), service_.tls != nullptr);
        spare = spare_descriptor();
        co_await sleep_until(now() + 1ms);
      }
    }
    acceptor_ = nullptr;
  }

  void admit(Fd socket) {
    ++admitted_;
    if (count_ >= service_.max_connections) {
      turn_away(socket, service_.tls != nullptr);
      return;
    }
    ++count_;
    Lane& lane = lanes_[admitted_ % lanes_.size()];
    spawn(lane.executor, serve(lane, std::move(socket)));
  }

  Task<> serve(Lane& lane, Fd socket) {
    std::unique_ptr<Connection> connection;
    open_connections.add(1);
    const OnExit leave([&] {
      open_connections.add(-1);
      lane.connections.erase(connection.get());
      const std::scoped_lock lock(mutex_);
      if (--count_ == 0) emptied_.notify_all();
    });
    Peer peer = peer_of(socket);
    if (is_local(peer)) skip_pacing(socket);
    connection =
        std::make_unique<Connection>(lane.executor, std::move(socket), std::move(peer), service_);
    lane.connections.insert(connection.get());
    co_await connection->serve();
  }

  // One sweep for all, so that no read or write has to arm a timer.
  Task<> watch(Lane& lane) const {
    while (true) {
      co_await sleep_until(now() + std::min<Duration>(1s, service_.idle_timeout / 4));
      const Instant time = now();
      for (Connection* connection : lane.connections) connection->check_timeout(time);
    }
  }

  const Service service_;
  std::deque<Lane> lanes_;
  Acceptor* acceptor_ = nullptr;
  std::size_t admitted_ = 0;
  std::atomic<std::size_t> count_ = 0;
  std::mutex mutex_;
  std::condition_variable emptied_;
};

Listener::Listener(ListeningSocket socket, Service service, const std::vector<Executor>& executors)
    : state_(std::make_unique<State>(std::move(socket), std::move(service), executors)) {}

Listener::~Listener() = default;

void Listener::drain() {
  state_->stop_accepting();
  state_->tell_all(&Connection::drain);
}

void Listener::cut_short() { state_->tell_all(&Connection::cut_short); }

bool Listener::wait_until_empty(Instant deadline) { return state_->wait_until_empty(deadline); }

std::size_t Listener::connections() const { return state_->count(); }

}  // namespace mm
