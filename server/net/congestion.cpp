#include "server/net/congestion.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

namespace mm {

void skip_pacing(const Fd& socket) {
  constexpr std::string_view reno = "reno";  // Reno is always allowed.
  ::setsockopt(socket.get(), IPPROTO_TCP, TCP_CONGESTION, reno.data(), reno.size());
}

}  // namespace mm
