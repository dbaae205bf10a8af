#include "tests/support/identity.h"

#include <openssl/pem.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#include <stdexcept>

namespace mm::test {
namespace {

void extend(X509* certificate, int id, const char* value) {
  X509V3_CTX context{};
  X509V3_set_ctx(&context, certificate, certificate, nullptr, nullptr, 0);
  X509_EXTENSION* extension = X509V3_EXT_conf_nid(nullptr, &context, id, value);
  if (extension == nullptr) throw std::invalid_argument(std::string("bad extension: ") + value);
  X509_add_ext(certificate, extension, -1);
  X509_EXTENSION_free(extension);
}

void self_sign(X509* certificate, EVP_PKEY* key, const std::string& names, int days) {
  constexpr long day = 24L * 3600;
  X509_set_version(certificate, X509_VERSION_3);
  ASN1_INTEGER_set(X509_get_serialNumber(certificate), 1);
  X509_gmtime_adj(X509_getm_notBefore(certificate), -day);
  X509_gmtime_adj(X509_getm_notAfter(certificate), days * day);
  X509_set_pubkey(certificate, key);
  X509_NAME_add_entry_by_txt(X509_get_subject_name(certificate), "CN", MBSTRING_ASC,
                             reinterpret_cast<const unsigned char*>("Tests"), -1, -1, 0);
  X509_set_issuer_name(certificate, X509_get_subject_name(certificate));
  extend(certificate, NID_basic_constraints, "critical,CA:TRUE");
  extend(certificate, NID_key_usage, "critical,digitalSignature,keyCertSign");
  extend(certificate, NID_subject_key_identifier, "hash");
  extend(certificate, NID_subject_alt_name, names.c_str());
  X509_sign(certificate, key, EVP_sha256());
}

std::string drain(BIO* memory) {
  std::string text(BIO_ctrl_pending(memory), '\0');
  BIO_read(memory, text.data(), static_cast<int>(text.size()));
  return text;
}

}  // namespace

Identity Identity::make(const std::string& names, int days) {
  const std::shared_ptr<EVP_PKEY> key(EVP_PKEY_Q_keygen(nullptr, nullptr, "EC", "P-256"),
                                      EVP_PKEY_free);
  const std::shared_ptr<X509> certificate(X509_new(), X509_free);
  self_sign(certificate.get(), key.get(), names, days);

  Identity identity{.context = {SSL_CTX_new(TLS_server_method()), SSL_CTX_free}};
  SSL_CTX_use_certificate(identity.context.get(), certificate.get());
  SSL_CTX_use_PrivateKey(identity.context.get(), key.get());

  const std::shared_ptr<BIO> memory(BIO_new(BIO_s_mem()), BIO_free);
  PEM_write_bio_X509(memory.get(), certificate.get());
  identity.certificate_pem = drain(memory.get());
  PEM_write_bio_PrivateKey(memory.get(), key.get(), nullptr, nullptr, 0, nullptr, nullptr);
  identity.key_pem = drain(memory.get());
  return identity;
}

}  // namespace mm::test
