#pragma once

#include <cstdint>

#include "common/async_event.h"
#include "server/net/socket_transport.h"

namespace mm {

// Carries bytes both ways, unread, and passes on how each side ended.
class Tunnel {
 public:
  // `client` runs over `client_socket`.
  Tunnel(Transport& client, SocketTransport& client_socket, SocketTransport& upstream)
      : client_(client), client_socket_(client_socket), upstream_(upstream) {}

  // `received` is what the client has sent already. Returns the bytes that the client got.
  Task<std::uint64_t> run(std::string received, Duration idle_limit);

 private:
  Task<> carry(Transport& from, Transport& to, std::string received, std::uint64_t& carried);
  void break_off();

  Transport& client_;
  SocketTransport& client_socket_;
  SocketTransport& upstream_;
  AsyncEvent changed_;
  Instant last_progress_ = now();
  int directions_ = 2;
};

}  // namespace mm
