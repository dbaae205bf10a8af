#pragma once

#include <openssl/types.h>

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "common/clock.h"
#include "common/result.h"

namespace mm {

using Certificate = std::shared_ptr<X509>;
using PrivateKey = std::shared_ptr<EVP_PKEY>;

// A certificate with its key.
struct Credentials {
  std::vector<Certificate> chain;  // The certificate, then its issuers. Never empty.
  PrivateKey key;

  // Refuses an encrypted key, where OpenSSL would ask for a password on the terminal.
  static Result<Credentials> parse(std::string_view certificate_pem, std::string_view key_pem);

  [[nodiscard]] X509* certificate() const { return chain.front().get(); }
  [[nodiscard]] std::string chain_pem() const;
  [[nodiscard]] std::string key_pem() const;
  [[nodiscard]] Time expires() const;
};

// Explains this thread's last OpenSSL failure and empties its error queue, where a stale entry
// would be blamed on the next connection.
Error openssl_error(std::string_view action, std::string remedy = "");

}  // namespace mm
