#include "server/upstream/connection_pool.h"

#include <openssl/ssl.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>

#include "common/ip.h"

namespace mm {
namespace {

// Most descriptors are left to the clients.
std::size_t idle_connections_allowed() {
  rlimit files{};
  ::getrlimit(RLIMIT_NOFILE, &files);
  return std::min<rlim_t>(files.rlim_cur / 32, 128);
}

int local_port_of(curl_socket_t socket) {
  sockaddr_storage address{};
  socklen_t size = sizeof address;
  ::getsockname(socket, reinterpret_cast<sockaddr*>(&address), &size);
  return Endpoint::from(reinterpret_cast<const sockaddr&>(address)).value_or(Endpoint()).port;
}

}  // namespace

std::size_t UpstreamConnection::unread_bytes() const {
  int count = 0;
  ::ioctl(socket, FIONREAD, &count);
  // OpenSSL counts only what it has decrypted.
  return count + (tls != nullptr ? std::max(SSL_pending(tls), SSL_has_pending(tls)) : 0);
}

bool UpstreamConnection::has_peer_closed() const {
  pollfd watched{.fd = socket, .events = POLLRDHUP};
  return ::poll(&watched, 1, 0) > 0;
}

ConnectionGroup::ConnectionGroup() : share_(curl_share_init()) {
  if (share_ == nullptr) throw std::bad_alloc();
  curl_share_setopt(share_, CURLSHOPT_SHARE, CURL_LOCK_DATA_CONNECT);
  curl_share_setopt(share_, CURLSHOPT_SHARE, CURL_LOCK_DATA_SSL_SESSION);
}

ConnectionGroup::~ConnectionGroup() { curl_share_cleanup(share_); }

void ConnectionGroup::lend_to(CURL* transfer) {
  const curl_sockopt_callback on_open = [](void* self, curl_socket_t socket, curlsocktype) {
    static_cast<ConnectionGroup*>(self)->connections_[socket] =
        std::make_shared<UpstreamConnection>(UpstreamConnection{socket});
    return CURL_SOCKOPT_OK;
  };
  const curl_closesocket_callback on_close = [](void* self, curl_socket_t socket) {
    static_cast<ConnectionGroup*>(self)->note_closed(socket);
    return ::close(socket);
  };
  curl_easy_setopt(transfer, CURLOPT_SHARE, share_);
  curl_easy_setopt(transfer, CURLOPT_SOCKOPTFUNCTION, on_open);
  curl_easy_setopt(transfer, CURLOPT_SOCKOPTDATA, this);
  curl_easy_setopt(transfer, CURLOPT_CLOSESOCKETFUNCTION, on_close);
  curl_easy_setopt(transfer, CURLOPT_CLOSESOCKETDATA, this);
}

void ConnectionGroup::note_closed(curl_socket_t socket) {
  if (const auto closed = connections_.extract(socket)) *closed.mapped() = {};
}

// Connections to two addresses of a host may have the same local port. Neither is returned then.
std::shared_ptr<UpstreamConnection> ConnectionGroup::find(int local_port) const {
  std::shared_ptr<UpstreamConnection> found;
  for (const auto& [socket, connection] : connections_) {
    if (local_port_of(socket) == local_port && std::exchange(found, connection)) return nullptr;
  }
  return found;
}

std::shared_ptr<ConnectionGroup> ConnectionPool::group(const std::string& name) {
  auto slot = std::ranges::find(slots_, name, &Slot::name);
  if (slot == slots_.end()) slot = slots_.insert(slot, {name, std::make_shared<ConnectionGroup>()});
  slots_.splice(slots_.begin(), slots_, slot);
  slot->used_at = now();
  std::shared_ptr<ConnectionGroup> group = slot->group;
  trim();
  return group;
}

void ConnectionPool::trim() {
  const std::size_t allowed = idle_connections_allowed();
  const Instant time = now();
  std::size_t idle = 0;
  for (auto slot = slots_.begin(); slot != slots_.end();) {
    if (!slot->is_idle()) slot->used_at = time;
    if (slot->is_idle()) idle += std::max<std::size_t>(1, slot->group->size());
    const bool goes = slot->is_idle() && (idle > allowed || time > slot->used_at + longest_idle);
    slot = goes ? slots_.erase(slot) : std::next(slot);
  }
}

void ConnectionPool::close_idle() { slots_.remove_if(std::mem_fn(&Slot::is_idle)); }

}  // namespace mm
