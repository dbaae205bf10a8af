#include "server/net/socket_transport.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/sendfile.h>
#include <sys/socket.h>

#include <array>

#include <boost/asio/post.hpp>
#include "common/completion.h"

namespace mm {
namespace {

iovec vector_of(std::string_view bytes) {
  return {const_cast<char*>(bytes.data()), bytes.size()};  // sendmsg only reads it.
}

ssize_t send_both(int socket, std::string_view head, std::string_view body, int flags) {
  std::array parts = {vector_of(head), vector_of(body)};
  msghdr message{.msg_iov = parts.data(), .msg_iovlen = parts.size()};
  return ::sendmsg(socket, &message, flags | MSG_NOSIGNAL);
}

}  // namespace

SocketTransport::SocketTransport(const Executor& executor, Fd socket) : socket_(executor) {
  const int enabled = 1;
  ::setsockopt(socket.get(), IPPROTO_TCP, TCP_NODELAY, &enabled, sizeof enabled);
  socket_.assign({AF_UNSPEC, IPPROTO_TCP}, socket.get());
  socket.release();
  socket_.native_non_blocking(true);
  reset_on_close(true);
}

// Set directly, because Asio would turn lingering off again in its destructor.
void SocketTransport::reset_on_close(bool enabled) {
  const linger option{.l_onoff = enabled ? 1 : 0, .l_linger = 0};
  ::setsockopt(socket_.native_handle(), SOL_SOCKET, SO_LINGER, &option, sizeof option);
}

Task<std::optional<std::size_t>> SocketTransport::read_some(std::span<char> into) {
  // Yield first: by the time other connections have run, a busy client has usually sent more.
  // Reading at once would waste a system call.
  co_await asio::post(use_task);
  if (const ssize_t count = ::recv(socket_.native_handle(), into.data(), into.size(), 0);
      count >= 0)
    co_return count;
  if (errno != EAGAIN && errno != EINTR) co_return std::nullopt;
  waiting_since_ = now();
  const auto [error, count] =
      co_await socket_.async_read_some(asio::buffer(into.data(), into.size()), as_values);
  waiting_since_ = Instant::max();
  if (error && error != asio::error::eof) co_return std::nullopt;
  co_return count;
}

// After a call that failed: waits for room in the socket, if that was the trouble.
Task<bool> SocketTransport::may_try_again() {
  if (errno != EAGAIN) co_return errno == EINTR;
  waiting_since_ = now();
  const auto [error] = co_await socket_.async_wait(asio::socket_base::wait_write, as_values);
  waiting_since_ = Instant::max();
  co_return !error;
}

Task<bool> SocketTransport::send(std::string_view head, std::string_view body, int flags) {
  while (!head.empty() || !body.empty()) {
    const ssize_t sent = send_both(socket_.native_handle(), head, body, flags);
    if (sent < 0) {
      const bool is_open = co_await may_try_again();
      if (!is_open) co_return false;
      continue;
    }
    const std::size_t of_head = std::min<std::size_t>(sent, head.size());
    head.remove_prefix(of_head);
    body.remove_prefix(sent - of_head);
  }
  co_return true;
}

Task<bool> SocketTransport::write(std::string_view head, std::string_view body) {
  return send(head, body, 0);
}

Task<bool> SocketTransport::write(std::string_view head, const File& file, ByteRange range) {
  bool is_open = co_await send(head, "", MSG_MORE);
  while (is_open && !range.empty()) {
    auto offset = static_cast<off_t>(range.begin);
    const ssize_t sent = ::sendfile(socket_.native_handle(), file.fd(), &offset, range.size());
    if (sent == 0) co_return false;  // The file has shrunk.
    if (sent > 0) {
      range.begin += sent;
    } else {
      is_open = co_await may_try_again();
    }
  }
  co_return is_open;
}

Task<> SocketTransport::end() {
  reset_on_close(false);
  ::shutdown(socket_.native_handle(), SHUT_WR);
  co_return;
}

Task<> SocketTransport::abort() {
  reset();
  co_return;
}

bool SocketTransport::has_peer_closed() {
  pollfd watched{.fd = socket_.native_handle(), .events = POLLRDHUP};
  return watched.fd < 0 || ::poll(&watched, 1, 0) > 0;
}

void SocketTransport::close() {
  reset_on_close(false);
  boost::system::error_code ignored;
  socket_.close(ignored);
}

void SocketTransport::reset() {
  reset_on_close(true);
  boost::system::error_code ignored;
  socket_.close(ignored);
}

}  // namespace mm
