#pragma once

#include <openssl/types.h>

#include <cstdint>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>

#include "common/clock.h"
#include "common/result.h"
#include "common/text.h"
#include "server/net/key_pair.h"
#include "server/net/tls_context.h"

namespace mm {

// The CA under which HTTPS is intercepted.
class Authority {
 public:
  // Clients choose the host names, so the contexts kept for them need a limit.
  static constexpr std::size_t max_hosts = 512;

  // A new CA that lasts ten years. Throws if OpenSSL cannot make a key.
  static PemPair generate(Time now);

  // Takes what generate() made, or an operator's root, or an intermediate followed by its issuers.
  static Result<std::unique_ptr<Authority>> load(const PemPair& pem);

  // What clients must trust: the certificates of the pair, and nothing else that its file held.
  [[nodiscard]] const std::string& certificate_pem() const { return certificate_pem_; }
  [[nodiscard]] Time expires() const { return expires_; }

  // A server context with a certificate for `host`, a name or an address. Thread-safe.
  Result<std::shared_ptr<SSL_CTX>> context_for(std::string_view host, Time now = wall_time());

 private:
  struct Leaf {
    std::shared_ptr<SSL_CTX> context;
    Time issued;
    std::uint64_t last_use = 0;
  };

  Authority(Credentials issuer, PrivateKey leaf_key);

  std::shared_ptr<SSL_CTX> cached_context(const std::string& host, Time now);
  void remember(const std::string& host, std::shared_ptr<SSL_CTX> context, Time now);

  const Credentials issuer_;
  const PrivateKey leaf_key_;  // One for all hosts; it never leaves memory.
  const std::string certificate_pem_;
  const Time expires_;

  std::mutex mutex_;
  TextMap<Leaf> leaves_;
  std::uint64_t uses_ = 0;
};

}  // namespace mm
