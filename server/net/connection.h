#pragma once

#include <memory>
#include <vector>

#include "server/http/responder.h"
#include "server/net/listener.h"
#include "server/net/request_reader.h"
#include "server/net/response_writer.h"
#include "server/net/socket_transport.h"
#include "server/net/tls_transport.h"

namespace mm {

// One client's connection, and the Responder for each of its requests in turn.
class Connection final : public Responder {
 public:
  Connection(const Executor& executor, Fd socket, Peer peer, const Service& service);

  Task<> serve();

  // Ends the connection if its client has kept it waiting too long.
  void check_timeout(Instant time);
  // Closes the connection now if it is between requests, and else after the response.
  void drain();
  // Aborts the response at its next write.
  void cut_short() { writer_.cut_short(); }

  Task<Result<std::string_view>> read_body() override;
  void begin(const ResponseHead& head) override;
  Task<bool> write(std::string_view bytes) override { return writer_.write(bytes); }
  Task<bool> write(const File& file, ByteRange range) override {
    return writer_.write(file, range);
  }
  Task<bool> flush() override { return writer_.write(""); }
  Task<bool> finish(std::string_view last_bytes) override { return writer_.finish(last_bytes); }
  Task<bool> keep_waiting(std::optional<ExpectedHead> expected) override;
  Task<> tunnel(Fd upstream) override;
  Task<> intercept(Interception interception) override;

  [[nodiscard]] std::optional<Instant> first_byte() const override { return writer_.first_byte(); }
  [[nodiscard]] int status() const override { return writer_.status(); }
  [[nodiscard]] std::uint64_t body_bytes() const override {
    return writer_.body_bytes() + tunnelled_;
  }
  [[nodiscard]] bool finished() const override { return writer_.finished(); }

 private:
  enum class Phase : std::uint8_t { idle, busy, tunnel, closing };

  Transport& transport();
  Task<bool> open();
  Task<bool> client_speaks_tls();
  Task<Result<void>> start_tls(SSL_CTX& context);
  Task<bool> enter(Interception interception);
  Task<bool> serve_request();
  Task<> close();

  const Service& service_;
  SocketTransport socket_;
  std::vector<std::unique_ptr<TlsTransport>> layers_;  // The listener's TLS, then a tunnel's.
  RequestReader reader_;
  ResponseWriter writer_;
  Request request_;
  std::optional<Interception> accepted_;
  std::uint64_t tunnelled_ = 0;
  Instant phase_began_ = now();
  Phase phase_ = Phase::idle;
  bool may_continue_ = true;
  bool body_requested_ = false;
};

}  // namespace mm
