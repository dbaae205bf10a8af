#include <fmt/format.h>
#include <sys/socket.h>

#include <boost/asio/ip/tcp.hpp>
#include "server/net/congestion.h"
#include "server/net/listener.h"

namespace mm {

Result<ListeningSocket> ListeningSocket::open(const Endpoint& address) {
  boost::asio::ip::tcp::endpoint native(address.address.native(), address.port);
  sockaddr* name = native.data();
  auto size = static_cast<socklen_t>(native.size());
  const int enabled = 1;
  Fd fd(::socket(name->sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  if (fd && address.address.is_loopback()) skip_pacing(fd);
  if (!fd || ::setsockopt(fd.get(), SOL_SOCKET, SO_REUSEADDR, &enabled, sizeof enabled) != 0 ||
      ::bind(fd.get(), name, size) != 0 || ::listen(fd.get(), SOMAXCONN) != 0 ||
      ::getsockname(fd.get(), name, &size) != 0) {
    const std::string why = std::generic_category().message(errno);
    return Error{Errc::busy, fmt::format("cannot listen on {}: {}", address.str(), why),
                 "choose another address with --listen"};
  }
  return ListeningSocket{std::move(fd), Endpoint::from(*name).value_or(address)};
}

}  // namespace mm
