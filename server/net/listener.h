#pragma once

#include <openssl/types.h>

#include <functional>
#include <memory>
#include <vector>

#include "common/workers.h"
#include "server/http/responder.h"

namespace mm {

class Authority;

// What every connection is served with.
struct Service {
  Handler& handler;
  Workers& disk;
  std::function<std::shared_ptr<Authority>()> authority;
  std::shared_ptr<SSL_CTX> tls;  // Null for a plain listener.
  Duration idle_timeout;
  std::size_t max_connections;
};

struct ListeningSocket {
  Fd fd;
  Endpoint address;  // With the port that was really taken.

  static Result<ListeningSocket> open(const Endpoint& address);
};

// Accepts connections and spreads them over the event loops, which must be destroyed before it.
class Listener {
 public:
  Listener(ListeningSocket socket, Service service, const std::vector<Executor>& executors);
  ~Listener();

  // Accepts no more, and lets each connection finish its response.
  void drain();
  // Aborts the responses that are left.
  void cut_short();
  // False if connections remain at the deadline. Blocks.
  bool wait_until_empty(Instant deadline);

  [[nodiscard]] std::size_t connections() const;

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace mm
