#include <fmt/format.h>
#include <netinet/in.h>
#include <sys/socket.h>

#include <cstring>

#include "server/net/congestion.h"
#include "server/net/listener.h"

namespace mm {
namespace {

sockaddr_storage native(const Endpoint& endpoint) {
  sockaddr_storage storage{};
  const auto& bytes = endpoint.address.bytes;
  if (endpoint.address.is_v4()) {
    sockaddr_in v4{.sin_family = AF_INET, .sin_port = htons(endpoint.port)};
    std::memcpy(&v4.sin_addr, &bytes[12], sizeof v4.sin_addr);
    std::memcpy(&storage, &v4, sizeof v4);
  } else {
    sockaddr_in6 v6{.sin6_family = AF_INET6, .sin6_port = htons(endpoint.port)};
    std::memcpy(&v6.sin6_addr, bytes.data(), sizeof v6.sin6_addr);
    std::memcpy(&storage, &v6, sizeof v6);
  }
  return storage;
}

}  // namespace

Result<ListeningSocket> ListeningSocket::open(const Endpoint& address) {
  sockaddr_storage storage = native(address);
  auto* name = reinterpret_cast<sockaddr*>(&storage);
  socklen_t size = sizeof storage;
  const int enabled = 1;
  Fd fd(::socket(storage.ss_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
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
