#pragma once

#include <openssl/types.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "tests/support/descriptor.h"

namespace mm::test {

// How a message ended.
enum class Ending : std::uint8_t {
  unfinished,
  whole,      // As its framing promised.
  closed,     // Early, in a way that some downloaders take for the end of the file.
  aborted,    // Early, in a way that none does: a reset in plain HTTP, a TLS error inside TLS.
  timed_out,  // The peer fell silent.
};

std::string_view name_of(Ending ending);

// One end of a loopback connection, plain or TLS. Calls block, but never for longer than
// `patience`.
class Wire {
 public:
  explicit Wire(Descriptor socket);

  // Throws if nothing listens there.
  static Wire to(std::uint16_t port);

  // Throws unless the peer proves, under one of the PEM certificates in `roots`, that it is `host`.
  void start_tls(const std::string& host, const std::string& roots);
  // Shakes hands if the peer begins with TLS. False if that fails.
  bool accept_tls_if_offered(SSL_CTX* context);

  // False if the peer has gone.
  bool write(std::string_view bytes);

  // Between 1 and `limit` bytes, or none when the connection has ended.
  std::string read_some(std::size_t limit);
  // Without its CRLF.
  std::optional<std::string> read_line();

  // Why the last read gave nothing.
  [[nodiscard]] Ending ending() const { return ending_; }

  void close() { socket_.close(); }

 private:
  bool receive();
  [[nodiscard]] Ending why_ended(int result) const;

  Descriptor socket_;
  std::shared_ptr<SSL> tls_;
  std::string buffer_;
  Ending ending_ = Ending::unfinished;
};

// A socket on a free loopback port.
class Listener {
 public:
  Listener();

  [[nodiscard]] std::uint16_t port() const;

  // Nothing once stop() has been called.
  std::optional<Descriptor> accept();
  void stop();

 private:
  Descriptor socket_;
};

}  // namespace mm::test
