#pragma once

#include <memory>

#include "server/http/request.h"
#include "server/net/transport.h"

namespace mm {

// Turns the bytes of one connection into requests and their bodies.
class RequestReader {
 public:
  RequestReader();
  ~RequestReader();

  // Reads more from the client. False at the end of the connection.
  Task<bool> receive(Transport& transport);

  // What has been received and not parsed.
  [[nodiscard]] std::string_view unread() const;
  std::string take_unread();

  // Forgets the last request, and parses the next one into `request`.
  void start(Request& request);
  // True if the head is complete; if false, receive() more.
  Result<bool> parse_head();
  Task<Result<std::string_view>> read_body(Transport& transport);

  [[nodiscard]] bool has_ended() const;
  [[nodiscard]] bool wants_keep_alive() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace mm
