#pragma once

#include <boost/asio/generic/stream_protocol.hpp>

#include "server/net/transport.h"

namespace mm {

// A TCP connection. Unless end() was called it closes with a reset, even when the process is
// killed, since some clients take an orderly close for the end of the file.
class SocketTransport final : public Transport {
 public:
  SocketTransport(const Executor& executor, Fd socket);

  Task<std::optional<std::size_t>> read_some(std::span<char> into) override;
  Task<bool> write(std::string_view head, std::string_view body) override;
  Task<bool> write(std::string_view head, const File& file, ByteRange range) override;
  Task<> end() override;
  Task<> abort() override;

  // Since when the peer has kept us waiting; Instant::max() while it does not.
  [[nodiscard]] Instant waiting_since() const { return waiting_since_; }

  [[nodiscard]] bool has_peer_closed();

  // Both make any pending read or write fail.
  void close();
  void reset();

 private:
  Task<bool> send(std::string_view head, std::string_view body, int flags);
  Task<bool> may_try_again();
  void reset_on_close(bool enabled);

  asio::basic_stream_socket<asio::generic::stream_protocol, Executor> socket_;
  Instant waiting_since_ = Instant::max();
};

}  // namespace mm
