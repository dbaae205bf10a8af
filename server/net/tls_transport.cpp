#include "server/net/tls_transport.h"

#include <openssl/err.h>
#include <openssl/ssl.h>

#include <array>

#include "common/units.h"

namespace mm {
namespace {

constexpr std::size_t record_size = 16 * kib;
// Enough to make system calls rare, and little enough to stay in the processor's cache.
constexpr std::size_t batch_size = 16 * record_size;

// A BIO that appends to a std::string.
BIO* appending_to(std::string& target) {
  static const BIO_METHOD* const method = [] {
    BIO_METHOD* made = BIO_meth_new(BIO_get_new_index() | BIO_TYPE_SOURCE_SINK, "string");
    BIO_meth_set_write(made, [](BIO* bio, const char* bytes, int count) {
      static_cast<std::string*>(BIO_get_data(bio))->append(bytes, count);
      return count;
    });
    BIO_meth_set_ctrl(made, [](BIO*, int command, long, void*) -> long {
      return command == BIO_CTRL_FLUSH ? 1 : 0;
    });
    return made;
  }();
  BIO* bio = BIO_new(method);
  if (bio == nullptr) throw std::bad_alloc();
  BIO_set_data(bio, &target);
  BIO_set_init(bio, 1);
  return bio;
}

Error handshake_error() {
  const char* reason = ERR_reason_error_string(ERR_peek_last_error());
  return {Errc::tls, reason != nullptr ? reason : "the client hung up"};
}

}  // namespace

TlsTransport::TlsTransport(Transport& lower, SSL_CTX& context, std::string_view received)
    : lower_(lower), ssl_(SSL_new(&context), SSL_free) {
  if (!ssl_) throw std::bad_alloc();
  SSL_set_bio(ssl_.get(), BIO_new(BIO_s_mem()), appending_to(encrypted_));
  SSL_set_accept_state(ssl_.get());
  BIO_write(SSL_get_rbio(ssl_.get()), received.data(), static_cast<int>(received.size()));
}

Task<std::optional<std::size_t>> TlsTransport::receive(std::span<char> scratch) {
  SSL_free_buffers(ssl_.get());  // An idle connection holds no buffers.
  const std::optional<std::size_t> count = co_await lower_.read_some(scratch);
  BIO_write(SSL_get_rbio(ssl_.get()), scratch.data(), static_cast<int>(count.value_or(0)));
  co_return count;
}

Task<bool> TlsTransport::flush() {
  // A read may add a record while this write waits.
  const std::string sending = std::exchange(encrypted_, {});
  co_return co_await lower_.write(sending, "");
}

Task<Result<void>> TlsTransport::handshake() {
  std::array<char, 2 * kib> scratch{};
  while (true) {
    ERR_clear_error();
    const int state = SSL_get_error(ssl_.get(), SSL_do_handshake(ssl_.get()));
    const Error failure = handshake_error();
    co_await flush();
    if (state == SSL_ERROR_NONE) co_return Result<void>();
    if (state != SSL_ERROR_WANT_READ) co_return failure;
    const std::optional<std::size_t> count = co_await receive(scratch);
    if (count.value_or(0) == 0) co_return failure;
  }
}

Task<std::optional<std::size_t>> TlsTransport::read_some(std::span<char> into) {
  while (true) {
    if (SSL_has_pending(ssl_.get()) == 0 && BIO_pending(SSL_get_rbio(ssl_.get())) == 0) {
      const std::optional<std::size_t> received = co_await receive(into);
      if (received.value_or(0) == 0) co_return received;
    }
    std::size_t count = 0;
    ERR_clear_error();
    const int status = SSL_read_ex(ssl_.get(), into.data(), into.size(), &count);
    const int state = SSL_get_error(ssl_.get(), status);
    if (state == SSL_ERROR_NONE || state == SSL_ERROR_ZERO_RETURN) co_return count;
    // Replies pile up when a client asks for new keys over and over and for nothing else.
    if (state != SSL_ERROR_WANT_READ || encrypted_.size() > batch_size) co_return std::nullopt;
    const std::optional<std::size_t> received = co_await receive(into);
    if (received.value_or(0) == 0) co_return received;
  }
}

bool TlsTransport::encrypt(std::string_view plain) {
  std::size_t written = 0;
  return plain.empty() || SSL_write_ex(ssl_.get(), plain.data(), plain.size(), &written) == 1;
}

bool TlsTransport::encrypt(std::string_view head, const File& file, ByteRange range) {
  static thread_local std::array<char, 4 * record_size> plain;
  encrypted_.reserve(head.size() + range.size() + kib);
  if (!encrypt(head)) return false;
  while (!range.empty()) {
    const std::size_t count = range.first(plain.size()).size();
    if (!file.read_unchecked(range.begin, {plain.data(), count}) ||
        !encrypt({plain.data(), count})) {
      return false;
    }
    range.begin += count;
  }
  return true;
}

Task<bool> TlsTransport::write(std::string_view head, std::string_view body) {
  encrypted_.reserve(head.size() + body.size() + kib);
  if (!encrypt(head) || !encrypt(body)) co_return false;
  co_return co_await flush();
}

Task<bool> TlsTransport::write(std::string_view head, const File& file, ByteRange range) {
  for (; !range.empty(); range.begin += batch_size) {
    if (!encrypt(std::exchange(head, {}), file, range.first(batch_size))) co_return false;
    const bool sent = co_await flush();
    if (!sent) co_return false;
  }
  co_return true;
}

Task<> TlsTransport::end() {
  SSL_shutdown(ssl_.get());
  co_await flush();
  co_await lower_.end();
}

// Python before 3.13 reads a reset inside TLS as the end of the file. A fatal alert that is not
// encrypted fails the TLS layer of every client.
Task<> TlsTransport::abort() {
  encrypted_.append("\x15\x03\x03\x00\x02\x02\x50", 7);
  const bool sent = co_await flush();
  if (sent) {
    co_await lower_.end();
  } else {
    co_await lower_.abort();
  }
}

}  // namespace mm
