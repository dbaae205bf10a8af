#pragma once

#include <curl/curl.h>
#include <openssl/types.h>

#include <list>
#include <map>
#include <memory>
#include <string>

#include "common/clock.h"

namespace mm {

// A socket that libcurl has open.
struct UpstreamConnection {
  curl_socket_t socket = CURL_SOCKET_BAD;  // CURL_SOCKET_BAD once libcurl has closed it.
  const SSL* tls = nullptr;
  unsigned requests = 0;

  // The bytes that have arrived, and that libcurl has not read.
  [[nodiscard]] std::size_t unread_bytes() const;
  [[nodiscard]] bool has_peer_closed() const;
};

// The connections and TLS sessions that one caller has with one origin. libcurl picks among them.
class ConnectionGroup {
 public:
  ConnectionGroup();
  ConnectionGroup(const ConnectionGroup&) = delete;
  ~ConnectionGroup();

  // The transfer must be cleaned up before the group is destroyed.
  void lend_to(CURL* transfer);
  // Null if no connection of the group has this local port.
  [[nodiscard]] std::shared_ptr<UpstreamConnection> find(int local_port) const;
  [[nodiscard]] std::size_t size() const { return connections_.size(); }

 private:
  void note_closed(curl_socket_t socket);

  CURLSH* share_;
  std::map<curl_socket_t, std::shared_ptr<UpstreamConnection>> connections_;
};

// The connection groups of one thread.
class ConnectionPool {
 public:
  // Shorter than the time after which firewalls silently forget a connection.
  static constexpr Duration longest_idle = 30s;

  std::shared_ptr<ConnectionGroup> group(const std::string& name);
  // Closes the groups that have been idle too long, or are too many.
  void trim();
  void close_idle();

 private:
  struct Slot {
    std::string name;
    std::shared_ptr<ConnectionGroup> group;
    Instant used_at;

    [[nodiscard]] bool is_idle() const { return group.use_count() == 1; }
  };

  std::list<Slot> slots_;  // The most recently used first.
};

}  // namespace mm
