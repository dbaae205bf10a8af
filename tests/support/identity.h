#pragma once

#include <openssl/types.h>

#include <memory>
#include <string>

namespace mm::test {

// A throwaway self-signed certificate and a server context that presents it.
struct Identity {
  std::string certificate_pem;
  std::string key_pem;
  std::shared_ptr<SSL_CTX> context;

  // It is also a CA. `names` is as in openssl.cnf: "DNS:zoo.test,IP:127.0.0.1".
  static Identity make(const std::string& names, int days = 365);
};

}  // namespace mm::test
