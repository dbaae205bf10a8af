#include "server/net/key_pair.h"

#include <fmt/core.h>
#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/x509.h>

#include <ctime>

namespace mm {
namespace {

using Bio = std::unique_ptr<BIO, decltype(&BIO_free)>;

Bio reading(std::string_view text) {
  return {BIO_new_mem_buf(text.empty() ? "" : text.data(), static_cast<int>(text.size())),
          BIO_free};
}

Bio writing() { return {BIO_new(BIO_s_mem()), BIO_free}; }

std::string text_of(const Bio& bio) {
  char* data = nullptr;
  const auto size = static_cast<std::size_t>(BIO_get_mem_data(bio.get(), &data));
  return {data, size};
}

Error invalid_pem(std::string cause, std::string remedy) {
  ERR_clear_error();
  return {.code = Errc::invalid, .cause = std::move(cause), .remedy = std::move(remedy)};
}

int refuse_password(char* /*buffer*/, int /*size*/, int /*writing*/, void* asked) {
  if (asked != nullptr) *static_cast<bool*>(asked) = true;
  return -1;
}

Result<std::vector<Certificate>> parse_chain(std::string_view pem) {
  const Bio input = reading(pem);
  std::vector<Certificate> chain;
  while (X509* certificate = PEM_read_bio_X509(input.get(), nullptr, refuse_password, nullptr)) {
    chain.emplace_back(certificate, X509_free);
  }
  if (ERR_GET_REASON(ERR_peek_last_error()) != PEM_R_NO_START_LINE) {
    return invalid_pem(fmt::format("certificate {} in the file is damaged", chain.size() + 1),
                       "export it again as PEM");
  }
  if (chain.empty()) {
    return invalid_pem("the certificate file holds no PEM certificate",
                       "give a file with a '-----BEGIN CERTIFICATE-----' block");
  }
  ERR_clear_error();
  return chain;
}

Result<PrivateKey> parse_key(std::string_view pem) {
  bool encrypted = false;
  EVP_PKEY* key = PEM_read_bio_PrivateKey(reading(pem).get(), nullptr, refuse_password, &encrypted);
  if (key != nullptr) return PrivateKey(key, EVP_PKEY_free);
  if (encrypted) {
    return invalid_pem("the private key is encrypted, and a server cannot ask for a password",
                       "decrypt it with 'openssl pkey -in KEY -out PLAIN_KEY'");
  }
  return invalid_pem("the key file holds no PEM private key",
                     "give a file with a '-----BEGIN PRIVATE KEY-----' block");
}

}  // namespace

Result<Credentials> Credentials::parse(std::string_view certificate_pem, std::string_view key_pem) {
  Result<std::vector<Certificate>> chain = parse_chain(certificate_pem);
  if (!chain) return chain.error();
  Result<PrivateKey> key = parse_key(key_pem);
  if (!key) return key.error();
  if (X509_check_private_key(chain->front().get(), key->get()) != 1) {
    return invalid_pem(
        "the private key does not belong to the first certificate in the file",
        "give the matching key, and put the certificate before those of its issuers");
  }
  return Credentials{.chain = std::move(*chain), .key = std::move(*key)};
}

std::string Credentials::chain_pem() const {
  const Bio output = writing();
  for (const Certificate& link : chain) PEM_write_bio_X509(output.get(), link.get());
  return text_of(output);
}

std::string Credentials::key_pem() const {
  const Bio output = writing();
  PEM_write_bio_PrivateKey(output.get(), key.get(), nullptr, nullptr, 0, nullptr, nullptr);
  return text_of(output);
}

Time Credentials::expires() const {
  std::tm parts{};
  ASN1_TIME_to_tm(X509_get0_notAfter(certificate()), &parts);
  return Time(std::chrono::seconds(timegm(&parts)));
}

Error openssl_error(std::string_view action, std::string remedy) {
  const char* reason = ERR_reason_error_string(ERR_peek_error());
  ERR_clear_error();
  return {.code = Errc::tls,
          .cause = fmt::format("cannot {}: {}", action, reason ? reason : "OpenSSL gave no reason"),
          .remedy = std::move(remedy)};
}

}  // namespace mm
