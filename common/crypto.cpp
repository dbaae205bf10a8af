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

constexpr std::size_t nonce_size = 12;
constexpr int tag_size = 16;

// Transforms `text` in place. The tag is written when encrypting, and checked when not.
bool run_cipher(std::string_view secret, std::string nonce, std::string& text, std::string& tag,
                bool encrypting) {
  std::string key = from_hex(keyed_hash(secret, "encryption")).value_or("");
  const std::unique_ptr<EVP_CIPHER_CTX, void (*)(EVP_CIPHER_CTX*)> owner(EVP_CIPHER_CTX_new(),
                                                                         EVP_CIPHER_CTX_free);
  EVP_CIPHER_CTX* const cipher = owner.get();
  int size = static_cast<int>(text.size());
  return cipher != nullptr &&
         EVP_CipherInit(cipher, EVP_aes_256_gcm(), bytes_of(key), bytes_of(nonce),
                        encrypting ? 1 : 0) == 1 &&
         EVP_CipherUpdate(cipher, bytes_of(text), &size, bytes_of(text), size) == 1 &&
         (encrypting ||
          EVP_CIPHER_CTX_ctrl(cipher, EVP_CTRL_AEAD_SET_TAG, tag_size, tag.data()) == 1) &&
         EVP_CipherFinal_ex(cipher, bytes_of(text), &size) == 1 &&
         (!encrypting ||
          EVP_CIPHER_CTX_ctrl(cipher, EVP_CTRL_AEAD_GET_TAG, tag_size, tag.data()) == 1);
}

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

std::string encrypt(std::string_view secret, std::string_view plain) {
  const std::string nonce = from_hex(random_hex(nonce_size)).value_or("");
  std::string text(plain);
  std::string tag(tag_size, '\0');
  require(run_cipher(secret, nonce, text, tag, true));
  return to_base64(nonce + tag + text);
}

std::optional<std::string> decrypt(std::string_view secret, std::string_view sealed) {
  const std::string bytes = from_base64(sealed).value_or("");
  if (bytes.size() < nonce_size + tag_size) return std::nullopt;
  std::string tag = bytes.substr(nonce_size, tag_size);
  std::string text = bytes.substr(nonce_size + tag_size);
  if (!run_cipher(secret, bytes.substr(0, nonce_size), text, tag, false)) return std::nullopt;
  return text;
}

}  // namespace mm
