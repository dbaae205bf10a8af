#pragma once

#include <openssl/types.h>

#include <memory>
#include <string>

#include "server/net/transport.h"

namespace mm {

// The server's side of TLS over another transport. Asio's own stream writes one record per
// system call; this one gathers many.
class TlsTransport final : public Transport {
 public:
  // `received` is what has already been read from `lower`.
  TlsTransport(Transport& lower, SSL_CTX& context, std::string_view received);
  TlsTransport(const TlsTransport&) = delete;

  Task<Result<void>> handshake();

  Task<std::optional<std::size_t>> read_some(std::span<char> into) override;
  Task<bool> write(std::string_view head, std::string_view body) override;
  Task<bool> write(std::string_view head, const File& file, ByteRange range) override;
  Task<> end() override;
  Task<> abort() override;

 private:
  bool encrypt(std::string_view plain);
  bool encrypt(std::string_view head, const File& file, ByteRange range);
  Task<bool> flush();
  Task<std::optional<std::size_t>> receive(std::span<char> scratch);

  Transport& lower_;
  std::string encrypted_;  // Whole records that wait to be sent.
  std::unique_ptr<SSL, void (*)(SSL*)> ssl_;
};

}  // namespace mm
