#pragma once

#include <openssl/types.h>

#include <memory>
#include <string>

#include "common/result.h"
#include "server/net/key_pair.h"

namespace mm {

struct PemPair {
  std::string certificate;  // Followed by the certificates of its issuers, if it has any.
  std::string key;
};

// A context that accepts TLS 1.2 and later, resumes sessions and speaks HTTP/1.1.
Result<std::shared_ptr<SSL_CTX>> server_context(const PemPair& pem);
Result<std::shared_ptr<SSL_CTX>> server_context(const Credentials& credentials);

}  // namespace mm
