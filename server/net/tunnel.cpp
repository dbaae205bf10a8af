#include "server/net/tunnel.h"

#include "common/units.h"

namespace mm {

Task<std::uint64_t> Tunnel::run(std::string received, Duration idle_limit) {
  const Executor executor = co_await this_executor();
  std::uint64_t up = 0;
  std::uint64_t down = 0;
  spawn(executor, carry(client_, upstream_, std::move(received), up));
  spawn(executor, carry(upstream_, client_, "", down));
  while (directions_ > 0) {
    if (now() >= last_progress_ + idle_limit) break_off();
    co_await changed_.wait(changed_.epoch(), last_progress_ + idle_limit);
  }
  co_return down;
}

Task<> Tunnel::carry(Transport& from, Transport& to, std::string received, std::uint64_t& carried) {
  std::string buffer = std::move(received);
  std::optional<std::size_t> count = buffer.size();
  buffer.resize(std::max<std::size_t>(buffer.size(), 8 * kib));
  do {
    const bool sent = co_await to.write("", std::string_view(buffer.data(), *count));
    if (!sent) {
      count.reset();
      break;
    }
    carried += *count;
    last_progress_ = now();
    // Only a busy tunnel gets a large buffer.
    if (*count == buffer.size() && *count < 256 * kib) buffer.resize(2 * buffer.size());
    count = co_await from.read_some(buffer);
  } while (count && *count != 0);

  if (count) {
    co_await to.end();
  } else {
    break_off();
  }
  --directions_;
  changed_.notify();
}

void Tunnel::break_off() {
  last_progress_ = now();
  client_socket_.reset();
  upstream_.reset();
}

}  // namespace mm
