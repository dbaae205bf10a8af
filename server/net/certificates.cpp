#include "server/net/certificates.h"

#include <arpa/inet.h>
#include <fmt/core.h>
#include <openssl/bn.h>
#include <openssl/ec.h>
#include <openssl/evp.h>
#include <openssl/x509v3.h>

#include <algorithm>

#include "common/crypto.h"
#include "common/text.h"

namespace mm {
namespace {

bool is_address(const std::string& host) {
  in6_addr address{};
  return inet_pton(AF_INET, host.c_str(), &address) == 1 ||
         inet_pton(AF_INET6, host.c_str(), &address) == 1;
}

// Also keeps out ',' and '*', with which a client could widen the certificate it is given.
bool is_name(std::string_view host) {
  return !host.empty() && host.size() <= 253 && host.front() != '.' &&
         std::ranges::all_of(host, [](char c) {
           return (lower(c) >= 'a' && lower(c) <= 'z') || (c >= '0' && c <= '9') || c == '-' ||
                  c == '.' || c == '_';
         });
}

Result<std::string> alternative_name(const std::string& host) {
  if (host.find('\0') == std::string::npos && is_address(host)) return "IP:" + host;
  if (is_name(host)) return "DNS:" + host;
  return Error{.code = Errc::invalid,
               .cause = fmt::format("'{}' is neither a host name nor an address", printable(host)),
               .remedy = "check the host in the URL"};
}

bool set_random_serial(X509* certificate) {
  const std::unique_ptr<BIGNUM, decltype(&BN_free)> serial(BN_new(), BN_free);
  return serial && BN_rand(serial.get(), 127, BN_RAND_TOP_ONE, BN_RAND_BOTTOM_ANY) == 1 &&
         BN_to_ASN1_INTEGER(serial.get(), X509_get_serialNumber(certificate)) != nullptr;
}

bool set_time(ASN1_TIME* field, Time time) {
  return ASN1_TIME_set(field,
                       std::chrono::floor<std::chrono::seconds>(time.time_since_epoch()).count()) !=
         nullptr;
}

// Null on failure.
Certificate unsigned_certificate(const std::string& common_name, const PrivateKey& key,
                                 Validity validity) {
  const Certificate certificate(X509_new(), X509_free);
  X509* const x = certificate.get();
  const auto* name = reinterpret_cast<const unsigned char*>(common_name.c_str());
  const bool done =
      x != nullptr && X509_set_version(x, X509_VERSION_3) == 1 && set_random_serial(x) &&
      set_time(X509_getm_notBefore(x), validity.from) &&
      set_time(X509_getm_notAfter(x), validity.until) && X509_set_pubkey(x, key.get()) == 1 &&
      X509_NAME_add_entry_by_txt(X509_get_subject_name(x), "CN", MBSTRING_UTF8, name, -1, -1, 0) ==
          1;
  return done ? certificate : nullptr;
}

struct Extension {
  int id;
  std::string value;  // As in openssl.cnf.
};

bool sign(X509* certificate, const Credentials& issuer, const std::vector<Extension>& extensions) {
  if (X509_set_issuer_name(certificate, X509_get_subject_name(issuer.certificate())) != 1) {
    return false;
  }
  X509V3_CTX context{};
  X509V3_set_ctx(&context, issuer.certificate(), certificate, nullptr, nullptr, 0);
  for (const auto& [id, value] : extensions) {
    const std::unique_ptr<X509_EXTENSION, decltype(&X509_EXTENSION_free)> extension(
        X509V3_EXT_conf_nid(nullptr, &context, id, value.c_str()), X509_EXTENSION_free);
    if (!extension || X509_add_ext(certificate, extension.get(), -1) != 1) return false;
  }
  // Without a digest OpenSSL takes the key's own: SHA-256, or none for Ed25519.
  return X509_sign(certificate, issuer.key.get(), nullptr) > 0;
}

}  // namespace

Result<PrivateKey> make_key() {
  EVP_PKEY* key = EVP_PKEY_Q_keygen(nullptr, nullptr, "EC", "P-256");
  if (key == nullptr) return openssl_error("make a P-256 key");
  return PrivateKey(key, EVP_PKEY_free);
}

Result<Credentials> make_root(Validity validity) {
  const Result<PrivateKey> key = make_key();
  if (!key) return key.error();
  // Verifiers look a root up by its name, so two mirrors in one bundle need different ones.
  Credentials root{
      .chain = {unsigned_certificate("modelmirror CA " + random_hex(4), *key, validity)},
      .key = *key};
  const std::vector<Extension> extensions = {{NID_basic_constraints, "critical,CA:TRUE,pathlen:0"},
                                             {NID_key_usage, "critical,keyCertSign,cRLSign"},
                                             {NID_subject_key_identifier, "hash"}};
  if (root.certificate() == nullptr || !sign(root.certificate(), root, extensions)) {
    return openssl_error("make a CA certificate");
  }
  return root;
}

Result<Credentials> make_leaf(const Credentials& issuer, const PrivateKey& key,
                              std::string_view host, Validity validity) {
  const Result<std::string> name = alternative_name(std::string(host));
  if (!name) return name.error();
  // Clients match the alternative name. The common name holds only 64 characters, so it is fixed.
  Credentials leaf{.chain = {unsigned_certificate("modelmirror", key, validity)}, .key = key};
  const std::vector<Extension> extensions = {{NID_basic_constraints, "critical,CA:FALSE"},
                                             {NID_key_usage, "critical,digitalSignature"},
                                             {NID_ext_key_usage, "serverAuth"},
                                             {NID_subject_alt_name, *name},
                                             {NID_subject_key_identifier, "hash"},
                                             {NID_authority_key_identifier, "keyid,issuer"}};
  if (leaf.certificate() == nullptr || !sign(leaf.certificate(), issuer, extensions)) {
    return openssl_error(fmt::format("make a certificate for {}", host));
  }
  // A client has the root already, but needs whatever lies between.
  for (const Certificate& link : issuer.chain) {
    if ((X509_get_extension_flags(link.get()) & EXFLAG_SS) == 0) leaf.chain.push_back(link);
  }
  return leaf;
}

}  // namespace mm
