#include "server/net/authority.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#include <atomic>
#include <thread>

#include "server/net/certificates.h"

namespace mm {
namespace {

using std::chrono::days;
using testing::HasSubstr;

Credentials parsed(const PemPair& pem) {
  return Credentials::parse(pem.certificate, pem.key).value();
}

// A certificate as an operator's own tools would make it; self-signed without an issuer.
Credentials operators_ca(const char* name, EVP_PKEY* key, const Credentials* issuer = nullptr) {
  Credentials ca{.chain = {Certificate(X509_new(), X509_free)}, .key = {key, EVP_PKEY_free}};
  const Credentials& signer = issuer ? *issuer : ca;
  X509* const x = ca.certificate();
  X509_set_version(x, X509_VERSION_3);
  ASN1_INTEGER_set(X509_get_serialNumber(x), 1);
  X509_gmtime_adj(X509_getm_notBefore(x), -3600);
  X509_gmtime_adj(X509_getm_notAfter(x), 7L * 86400);
  X509_set_pubkey(x, key);
  X509_NAME_add_entry_by_txt(X509_get_subject_name(x), "CN", MBSTRING_ASC,
                             reinterpret_cast<const unsigned char*>(name), -1, -1, 0);
  X509_set_issuer_name(x, X509_get_subject_name(signer.certificate()));
  X509V3_CTX context{};
  X509V3_set_ctx(&context, signer.certificate(), x, nullptr, nullptr, 0);
  for (const auto& [id, value] : {std::pair{NID_basic_constraints, "critical,CA:TRUE"},
                                  {NID_key_usage, "critical,keyCertSign"},
                                  {NID_subject_key_identifier, "hash"},
                                  {NID_authority_key_identifier, "keyid"}}) {
    X509_EXTENSION* extension = X509V3_EXT_conf_nid(nullptr, &context, id, value);
    X509_add_ext(x, extension, -1);
    X509_EXTENSION_free(extension);
  }
  X509_sign(x, signer.key.get(), EVP_sha256());
  if (issuer) ca.chain.push_back(issuer->chain.front());
  return ca;
}

PemPair pem_of(const Credentials& credentials) {
  return {.certificate = credentials.chain_pem(), .key = credentials.key_pem()};
}

struct Handshake {
  std::string verdict;
  std::string protocol;
  bool resumed = false;
  std::shared_ptr<SSL_SESSION> session;
};

// A client as strict as Python 3.13, which meets its server in memory.
class StrictClient {
 public:
  explicit StrictClient(X509* root) {
    X509_STORE_add_cert(SSL_CTX_get_cert_store(context_.get()), root);
    X509_VERIFY_PARAM_set_flags(SSL_CTX_get0_param(context_.get()), X509_V_FLAG_X509_STRICT);
    SSL_CTX_set_verify(context_.get(), SSL_VERIFY_PEER, nullptr);
  }

  void set_clock(Time time) {
    X509_VERIFY_PARAM_set_time(SSL_CTX_get0_param(context_.get()),
                               std::chrono::system_clock::to_time_t(time));
  }
  void limit_version(int version) { SSL_CTX_set_max_proto_version(context_.get(), version); }
  void offer(std::string_view protocols) {
    SSL_CTX_set_alpn_protos(context_.get(),
                            reinterpret_cast<const unsigned char*>(protocols.data()),
                            static_cast<unsigned>(protocols.size()));
  }

  Handshake join_fleet(const std::shared_ptr<SSL_CTX>& server_side, const std::string& host,
                       SSL_SESSION* session = nullptr) {
    const std::shared_ptr<SSL> client(SSL_new(context_.get()), SSL_free);
    const std::shared_ptr<SSL> server(SSL_new(server_side.get()), SSL_free);
    BIO* near = nullptr;
    BIO* far = nullptr;
    BIO_new_bio_pair(&near, 0, &far, 0);
    SSL_set_bio(client.get(), near, near);
    SSL_set_bio(server.get(), far, far);
    SSL_set1_host(client.get(), host.c_str());
    if (session) SSL_set_session(client.get(), session);
    for (int flight = 0; flight < 4; ++flight) {
      SSL_connect(client.get());
      SSL_accept(server.get());
    }
    return outcome(client.get());
  }

 private:
  static Handshake outcome(SSL* client) {
    char byte = 0;
    SSL_read(client, &byte, 1);  // TLS 1.3 sends its ticket after the handshake.
    const unsigned char* protocol = nullptr;
    unsigned size = 0;
    SSL_get0_alpn_selected(client, &protocol, &size);
    Handshake result{.verdict = X509_verify_cert_error_string(SSL_get_verify_result(client)),
                     .protocol = std::string(protocol, protocol + size),
                     .resumed = SSL_session_reused(client) == 1,
                     .session = {SSL_get1_session(client), SSL_SESSION_free}};
    if (result.verdict == "ok" && SSL_is_init_finished(client) != 1) result.verdict = "unfinished";
    SSL_shutdown(client);
    ERR_clear_error();
    return result;
  }

  std::shared_ptr<SSL_CTX> context_{SSL_CTX_new(TLS_client_method()), SSL_CTX_free};
};

struct AuthorityTest : testing::Test {
  std::shared_ptr<SSL_CTX> context(std::string_view host, days later = days(0)) const {
    return authority->context_for(host, today + later).value();
  }

  Time today = std::chrono::floor<std::chrono::seconds>(wall_time());
  PemPair pem = Authority::generate(today);
  std::unique_ptr<Authority> authority = Authority::load(pem).value();
  StrictClient client{parsed(pem).certificate()};
};

std::string refusal(const PemPair& pem) {
  const auto loaded = Authority::load(pem);
  EXPECT_EQ(ERR_peek_error(), 0U);
  return loaded ? "accepted" : loaded.error().message();
}

TEST_F(AuthorityTest, LastsTenYearsAndCannotSignAnotherCa) {
  EXPECT_EQ(authority->expires(), today + days(3653));
  EXPECT_EQ(authority->certificate_pem(), pem.certificate);
  EXPECT_EQ(X509_get_pathlen(parsed(pem).certificate()), 0);
}

TEST_F(AuthorityTest, LeavesPassStrictVerification) {
  const std::string long_name = std::string(60, 'a') + "." + std::string(60, 'b') + ".test";
  for (const std::string& host : {std::string("zoo.test"), long_name}) {
    EXPECT_EQ(client.join_fleet(context(host), host).verdict, "ok");
  }
  EXPECT_EQ(client.join_fleet(context("192.0.2.7"), "192.0.2.7").verdict, "ok");
  EXPECT_EQ(client.join_fleet(context("[2001:db8::7]"), "2001:db8::7").verdict, "ok");
  EXPECT_EQ(client.join_fleet(context("zoo.test"), "other.test").verdict, "hostname mismatch");
}

TEST_F(AuthorityTest, SpellingsOfAHostShareOneContext) {
  EXPECT_EQ(context("Zoo.TEST."), context("zoo.test"));
}

TEST_F(AuthorityTest, AHostCannotWidenItsCertificate) {
  using namespace std::string_view_literals;
  for (const auto host : {""sv, "*.test"sv, ".test"sv, "a.test,DNS:b.test"sv, "::1\0,x"sv}) {
    EXPECT_FALSE(authority->context_for(host)) << host;
  }
}

TEST_F(AuthorityTest, ToleratesAClientWhoseClockIsBehind) {
  client.set_clock(today - 23h);
  EXPECT_EQ(client.join_fleet(context("zoo.test"), "zoo.test").verdict, "ok");
}

TEST_F(AuthorityTest, RenewsALeafBeforeItExpires) {
  const auto first = context("zoo.test");
  EXPECT_EQ(context("zoo.test", days(29)), first);
  client.set_clock(today + days(100));
  EXPECT_EQ(client.join_fleet(first, "zoo.test").verdict, "certificate has expired");
  EXPECT_EQ(client.join_fleet(context("zoo.test", days(60)), "zoo.test").verdict, "ok");
}

TEST_F(AuthorityTest, RenewsALeafWhenTheClockIsSetBack) {
  const auto from_the_future = context("zoo.test", days(20));
  EXPECT_EQ(client.join_fleet(from_the_future, "zoo.test").verdict, "certificate is not yet valid");
  EXPECT_EQ(client.join_fleet(context("zoo.test"), "zoo.test").verdict, "ok");
}

TEST_F(AuthorityTest, SaysWhenItHasExpired) {
  const auto late = authority->context_for("zoo.test", authority->expires());
  ASSERT_FALSE(late);
  EXPECT_THAT(late.error().message(), HasSubstr("expired on " + iso_date(authority->expires())));
}

TEST_F(AuthorityTest, ForgetsTheHostThatWasUsedLongestAgo) {
  const auto idle = context("idle.test");
  const auto busy = context("busy.test");
  for (std::size_t i = 0; i < Authority::max_hosts; ++i) {
    context(std::to_string(i) + ".test");
    ASSERT_EQ(context("busy.test"), busy);
  }
  EXPECT_NE(context("idle.test"), idle);
}

TEST_F(AuthorityTest, ServesSeveralThreadsAtOnce) {
  std::atomic<int> made = 0;
  std::vector<std::jthread> threads(4);
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] {
      for (int i = 0; i < 20; ++i) made += context(std::to_string(i) + ".test") ? 1 : 0;
    });
  }
  threads.clear();
  EXPECT_EQ(made, 80);
}

TEST_F(AuthorityTest, SessionsResume) {
  for (const int version : {TLS1_3_VERSION, TLS1_2_VERSION}) {
    client.limit_version(version);
    const Handshake first = client.join_fleet(context("zoo.test"), "zoo.test");
    EXPECT_FALSE(first.resumed);
    EXPECT_TRUE(client.join_fleet(context("zoo.test"), "zoo.test", first.session.get()).resumed);
  }
}

TEST_F(AuthorityTest, ChoosesHttp11AndServesClientsThatDoNotOfferIt) {
  client.offer("\x02h2\x08http/1.1");
  EXPECT_EQ(client.join_fleet(context("zoo.test"), "zoo.test").protocol, "http/1.1");
  client.offer("\x08http/1.0");
  EXPECT_EQ(client.join_fleet(context("zoo.test"), "zoo.test").verdict, "ok");
}

TEST_F(AuthorityTest, NeverPublishesAKeyThatSharesTheCertificatesFile) {
  const std::string both = pem.key + pem.certificate;
  EXPECT_EQ(Authority::load({both, both}).value()->certificate_pem(), pem.certificate);
}

TEST_F(AuthorityTest, ExplainsWhyAPairIsUnfit) {
  const Credentials leaf =
      make_leaf(parsed(pem), make_key().value(), "zoo.test", {today, today + days(1)}).value();
  const std::string cut_short = pem.certificate.substr(0, 200);
  EXPECT_THAT(refusal(pem_of(leaf)), HasSubstr("not a CA"));
  EXPECT_THAT(refusal({pem.certificate, leaf.key_pem()}), HasSubstr("does not belong"));
  EXPECT_THAT(refusal({"", pem.key}), HasSubstr("no PEM certificate"));
  EXPECT_THAT(refusal({pem.certificate + cut_short, pem.key}), HasSubstr("certificate 2"));
  EXPECT_THAT(refusal({pem.certificate, pem.certificate}), HasSubstr("no PEM private key"));
}

TEST_F(AuthorityTest, RefusesAnEncryptedKeyWithoutAskingForItsPassword) {
  const std::shared_ptr<BIO> output(BIO_new(BIO_s_mem()), BIO_free);
  PEM_write_bio_PKCS8PrivateKey(output.get(), parsed(pem).key.get(), EVP_aes_128_cbc(), "sesame", 6,
                                nullptr, nullptr);
  std::string key(BIO_ctrl_pending(output.get()), '\0');
  BIO_read(output.get(), key.data(), static_cast<int>(key.size()));
  EXPECT_THAT(refusal({pem.certificate, key}), HasSubstr("is encrypted"));
}

TEST(OperatorsCa, MayBeAnRsaRootOrAnIntermediateUnderIt) {
  const Credentials root = operators_ca("Root", EVP_RSA_gen(2048));
  const Credentials intermediate =
      operators_ca("CI", EVP_PKEY_Q_keygen(nullptr, nullptr, "EC", "P-384"), &root);
  StrictClient client(root.certificate());
  for (const Credentials& ca : {root, intermediate}) {
    const auto context = Authority::load(pem_of(ca)).value()->context_for("zoo.test").value();
    EXPECT_EQ(client.join_fleet(context, "zoo.test").verdict, "ok");
  }
}

TEST_F(AuthorityTest, AListenerServesTheCertificateItIsGiven) {
  const Credentials leaf =
      make_leaf(parsed(pem), make_key().value(), "mirror.test", {today - 1h, today + 1h}).value();
  EXPECT_EQ(client.join_fleet(server_context(pem_of(leaf)).value(), "mirror.test").verdict, "ok");
  EXPECT_FALSE(server_context(PemPair{leaf.chain_pem(), pem.key}));
}

}  // namespace
}  // namespace mm
