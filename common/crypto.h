#pragma once

#include <openssl/types.h>

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include <optional>
#include "common/sha256.h"

namespace mm {

// In rising order of preference. The numbers are stored.
enum class Algorithm : std::uint8_t { md5, sha1, sha512, sha256 };

std::string_view name_of(Algorithm algorithm);
std::size_t digest_size(Algorithm algorithm);

class Hasher {
 public:
  explicit Hasher(Algorithm algorithm);

  void update(std::string_view data);

  // The digest of what has been added so far; more may follow.
  [[nodiscard]] std::string digest() const;
  [[nodiscard]] Sha256 sha256() const;

 private:
  std::unique_ptr<EVP_MD_CTX, void (*)(EVP_MD_CTX*)> context_;
};

// HMAC-SHA-256, in hex.
std::string keyed_hash(std::string_view key, std::string_view data);

std::string random_hex(std::size_t bytes);

// Takes the same time wherever the two differ.
bool same_secret(std::string_view a, std::string_view b);

// AES-256-GCM under a key that is derived from `secret`, in base64.
std::string encrypt(std::string_view secret, std::string_view plain);
// Nothing if it was made with another secret, or has been changed.
std::optional<std::string> decrypt(std::string_view secret, std::string_view sealed);

}  // namespace mm
