#include "server/net/tls_context.h"

#include <openssl/ssl.h>

#include <ranges>
#include <string_view>

namespace mm {
namespace {

// RFC 7301 3.1: the offer is a list of names, each after a byte that holds its length.
int choose_protocol(SSL* /*ssl*/, const unsigned char** chosen, unsigned char* chosen_size,
                    const unsigned char* offer, unsigned offer_size, void* /*argument*/) {
  std::string_view rest(reinterpret_cast<const char*>(offer), offer_size);
  while (!rest.empty()) {
    const std::string_view name = rest.substr(1, static_cast<unsigned char>(rest.front()));
    if (name == "http/1.1") {
      *chosen = reinterpret_cast<const unsigned char*>(name.data());
      *chosen_size = static_cast<unsigned char>(name.size());
      return SSL_TLSEXT_ERR_OK;
    }
    rest.remove_prefix(1 + name.size());
  }
  // Not fatal: a client that offers only "http/1.0" is served all the same.
  return SSL_TLSEXT_ERR_NOACK;
}

bool install(SSL_CTX* context, const Credentials& credentials) {
  if (SSL_CTX_use_certificate(context, credentials.certificate()) != 1) return false;
  for (const Certificate& issuer : credentials.chain | std::views::drop(1)) {
    if (SSL_CTX_add1_chain_cert(context, issuer.get()) != 1) return false;
  }
  return SSL_CTX_use_PrivateKey(context, credentials.key.get()) == 1;
}

}  // namespace

Result<std::shared_ptr<SSL_CTX>> server_context(const Credentials& credentials) {
  std::shared_ptr<SSL_CTX> context(SSL_CTX_new(TLS_server_method()), SSL_CTX_free);
  if (!context) return openssl_error("set up TLS");
  SSL_CTX* const settings = context.get();
  if (!install(settings, credentials)) {
    return openssl_error("use the certificate",
                         "give one that is signed with SHA-256 and has a P-256 or RSA 2048 key");
  }
  SSL_CTX_set_min_proto_version(settings, TLS1_2_VERSION);
  SSL_CTX_set_options(settings, SSL_OP_NO_RENEGOTIATION | SSL_OP_CIPHER_SERVER_PREFERENCE);
  // AES-128 first: bulk encryption is what a download costs, and this is the cheapest.
  SSL_CTX_set_ciphersuites(
      settings, "TLS_AES_128_GCM_SHA256:TLS_AES_256_GCM_SHA384:TLS_CHACHA20_POLY1305_SHA256");
  SSL_CTX_set_options(settings, SSL_OP_PRIORITIZE_CHACHA);
  // Sessions resume from tickets, which the client keeps, so they take no memory here.
  SSL_CTX_set_session_cache_mode(settings, SSL_SESS_CACHE_OFF);
  SSL_CTX_set_num_tickets(settings, 1);
  SSL_CTX_set_alpn_select_cb(settings, choose_protocol, nullptr);
  return context;
}

Result<std::shared_ptr<SSL_CTX>> server_context(const PemPair& pem) {
  const Result<Credentials> credentials = Credentials::parse(pem.certificate, pem.key);
  if (!credentials) return credentials.error();
  return server_context(*credentials);
}

}  // namespace mm
