#include "tests/support/wire.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/ssl.h>
#include <sys/socket.h>

#include <array>
#include <csignal>
#include <stdexcept>

#include "tests/support/wait.h"

namespace mm::test {
namespace {

Descriptor tcp_socket() {
  return Descriptor(checked(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0), "socket"));
}

sockaddr_in loopback(std::uint16_t port) {
  return {.sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
}

void trust(SSL_CTX* context, const std::string& roots) {
  const std::shared_ptr<BIO> input(BIO_new_mem_buf(roots.c_str(), -1), BIO_free);
  while (X509* root = PEM_read_bio_X509(input.get(), nullptr, nullptr, nullptr)) {
    X509_STORE_add_cert(SSL_CTX_get_cert_store(context), root);
    X509_free(root);
  }
  ERR_clear_error();
  SSL_CTX_set_verify(context, SSL_VERIFY_PEER, nullptr);
  X509_VERIFY_PARAM_set_flags(SSL_CTX_get0_param(context), X509_V_FLAG_X509_STRICT);
}

}  // namespace

std::string_view name_of(Ending ending) {
  constexpr std::array names = {"unfinished", "whole", "closed early", "aborted", "timed out"};
  return names.at(static_cast<std::size_t>(ending));
}

Wire::Wire(Descriptor socket) : socket_(std::move(socket)) {
  // OpenSSL writes without MSG_NOSIGNAL.
  [[maybe_unused]] static const auto once = std::signal(SIGPIPE, SIG_IGN);
  const timeval limit{.tv_sec = patience.count()};
  const int on = 1;
  ::setsockopt(socket_.get(), SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof limit);
  ::setsockopt(socket_.get(), SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof limit);
  ::setsockopt(socket_.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
}

Wire Wire::to(std::uint16_t port) {
  Descriptor socket = tcp_socket();
  const sockaddr_in address = loopback(port);
  checked(::connect(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address),
          "connect");
  return Wire(std::move(socket));
}

void Wire::start_tls(const std::string& host, const std::string& roots) {
  const std::shared_ptr<SSL_CTX> context(SSL_CTX_new(TLS_client_method()), SSL_CTX_free);
  trust(context.get(), roots);
  // As in Python, where a connection that ends without close_notify reads as a normal end.
  SSL_CTX_set_options(context.get(), SSL_OP_IGNORE_UNEXPECTED_EOF);
  tls_.reset(SSL_new(context.get()), SSL_free);
  SSL_set_fd(tls_.get(), socket_.get());
  SSL_set_tlsext_host_name(tls_.get(), host.c_str());
  SSL_set1_host(tls_.get(), host.c_str());
  if (SSL_connect(tls_.get()) == 1) return;
  throw std::runtime_error("no TLS with " + host + "; its certificate: " +
                           X509_verify_cert_error_string(SSL_get_verify_result(tls_.get())));
}

bool Wire::accept_tls_if_offered(SSL_CTX* context) {
  char first = 0;
  if (::recv(socket_.get(), &first, 1, MSG_PEEK) != 1) return false;
  if (first != SSL3_RT_HANDSHAKE) return true;
  tls_.reset(SSL_new(context), SSL_free);
  SSL_set_fd(tls_.get(), socket_.get());
  return SSL_accept(tls_.get()) == 1;
}

bool Wire::write(std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t sent = tls_ ? SSL_write(tls_.get(), bytes.data(), static_cast<int>(bytes.size()))
                              : ::send(socket_.get(), bytes.data(), bytes.size(), 0);
    if (sent < 0 && errno == EINTR) continue;
    if (sent <= 0) return false;
    bytes.remove_prefix(static_cast<std::size_t>(sent));
  }
  return true;
}

std::string Wire::read_some(std::size_t limit) {
  if (buffer_.empty() && !receive()) return {};
  std::string part = buffer_.substr(0, limit);
  buffer_.erase(0, part.size());
  return part;
}

std::optional<std::string> Wire::read_line() {
  while (buffer_.find("\r\n") == std::string::npos) {
    if (!receive()) return std::nullopt;
  }
  std::string line = buffer_.substr(0, buffer_.find("\r\n"));
  buffer_.erase(0, line.size() + 2);
  return line;
}

bool Wire::receive() {
  constexpr int block_size = 64 * 1024;
  std::array<char, block_size> block;
  while (ending_ == Ending::unfinished) {
    errno = 0;
    ERR_clear_error();
    const int size = tls_ ? SSL_read(tls_.get(), block.data(), block_size)
                          : static_cast<int>(::recv(socket_.get(), block.data(), block_size, 0));
    if (size > 0) {
      buffer_.append(block.data(), static_cast<std::size_t>(size));
      return true;
    }
    if (errno != EINTR) ending_ = why_ended(size);
  }
  return false;
}

Ending Wire::why_ended(int result) const {
  if (errno == EAGAIN) return Ending::timed_out;
  // Python 3.10 to 3.12 take even a reset for the end of the file when it comes inside TLS.
  const bool aborted = tls_ ? SSL_get_error(tls_.get(), result) == SSL_ERROR_SSL : result < 0;
  return aborted ? Ending::aborted : Ending::closed;
}

Listener::Listener() : socket_(tcp_socket()) {
  const sockaddr_in address = loopback(0);
  checked(::bind(socket_.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address),
          "bind");
  checked(::listen(socket_.get(), SOMAXCONN), "listen");
}

std::uint16_t Listener::port() const {
  sockaddr_in address{};
  socklen_t size = sizeof address;
  checked(::getsockname(socket_.get(), reinterpret_cast<sockaddr*>(&address), &size),
          "getsockname");
  return ntohs(address.sin_port);
}

std::optional<Descriptor> Listener::accept() {
  for (;;) {
    const int peer = ::accept4(socket_.get(), nullptr, nullptr, SOCK_CLOEXEC);
    if (peer >= 0) return Descriptor(peer);
    if (errno != EINTR && errno != ECONNABORTED) return std::nullopt;
  }
}

void Listener::stop() { ::shutdown(socket_.get(), SHUT_RDWR); }

}  // namespace mm::test
