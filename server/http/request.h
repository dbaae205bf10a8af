#pragma once

#include <optional>
#include <string>

#include "common/headers.h"
#include "common/ip.h"

namespace mm {

// What a CONNECT established, for the requests that come inside it.
struct Interception {
  std::string authority;
  std::string job;   // The proxy user name.
  bool tls = false;  // Known once the client has sent its first bytes.
};

// What stays the same for every request of a connection.
struct Peer {
  Endpoint remote;
  Endpoint local;
  std::string name;  // The remote address, for the log.
  bool tls = false;
  std::optional<Interception> interception;
};

struct Request {
  std::string method;
  std::string target;
  int version = 11;
  Headers headers;
  bool has_body = false;
  Peer peer;

  [[nodiscard]] bool is_head() const { return method == std::string_view("HEAD"); }
  [[nodiscard]] bool only_reads() const { return method == std::string_view("GET") || is_head(); }
};

}  // namespace mm
