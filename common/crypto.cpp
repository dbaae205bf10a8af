#include "common/crypto.h"

#include <openssl/crypto.h>
#include <openssl/evp.h>
#include <openssl/hmac.h>
#include <openssl/rand.h>

#include <stdexcept>

#include "common/encoding.h"

namespace mm {
namespace {

const EVP_MD* method_of(Algorithm algorithm) {
  switch (algorithm) {
    case Algorithm::md5: return EVP_md5();
    case Algorithm::sha1: return EVP_sha1();
    case Algorithm::sha512: return EVP_sha512();
    case Algorithm::sha256: break;
  }
  return EVP_sha256();
}

// These calls fail only for want of memory or of a working OpenSSL.
void require(bool succeeded) {
  if (!succeeded) throw std::runtime_error("OpenSSL failed to hash or to draw random bytes");
}

unsigned char* bytes_of(std::string& text) { return reinterpret_cast<unsigned char*>(text.data()); }

}  // namespace

std::string_view name_of(Algorithm algorithm) {
  switch (algorithm) {
    case Algorithm::md5: return "MD5";
    case Algorithm::sha1: return "SHA-1";
    case Algorithm::sha512: return "SHA-512";
    case Algorithm::sha256: break;
  }
  return "SHA-256";
}

std::size_t digest_size(Algorithm algorithm) { return EVP_MD_get_size(method_of(algorithm)); }

Hasher::Hasher(Algorithm algorithm) : context_(EVP_MD_CTX_new(), EVP_MD_CTX_free) {
  require(context_ && EVP_DigestInit_ex(context_.get(), method_of(algorithm), nullptr) == 1);
}

void Hasher::update(std::string_view data) {
  require(EVP_DigestUpdate(context_.get(), data.data(), data.size()) == 1);
}

std::string Hasher::digest() const {
  const decltype(context_) copy(EVP_MD_CTX_new(), EVP_MD_CTX_free);
  std::string digest(EVP_MD_CTX_get_size(context_.get()), '\0');
  require(copy && EVP_MD_CTX_copy_ex(copy.get(), context_.get()) == 1 &&
          EVP_DigestFinal_ex(copy.get(), bytes_of(digest), nullptr) == 1);
  return digest;
}

Sha256 Hasher::sha256() const {
  const std::optional<Sha256> hash = Sha256::from_bytes(digest());
  if (!hash) throw std::logic_error("this Hasher does not compute SHA-256");
  return *hash;
}

std::string keyed_hash(std::string_view key, std::string_view data) {
  std::string digest(digest_size(Algorithm::sha256), '\0');
  require(HMAC(EVP_sha256(), key.data(), static_cast<int>(key.size()),
               reinterpret_cast<const unsigned char*>(data.data()), data.size(), bytes_of(digest),
               nullptr) != nullptr);
  return to_hex(digest);
}

std::string random_hex(std::size_t bytes) {
  std::string random(bytes, '\0');
  require(RAND_bytes(bytes_of(random), static_cast<int>(bytes)) == 1);
  return to_hex(random);
}

bool same_secret(std::string_view a, std::string_view b) {
  // Hashing first hides the lengths too.
  const Sha256 first = Sha256::of(a);
  const Sha256 second = Sha256::of(b);
  return CRYPTO_memcmp(first.bytes().data(), second.bytes().data(), first.bytes().size()) == 0;
}

}  // namespace mm
