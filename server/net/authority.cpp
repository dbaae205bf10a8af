#include "server/net/authority.h"

#include <openssl/x509v3.h>

#include <algorithm>

#include "server/net/certificates.h"

namespace mm {
namespace {

using std::chrono::days;

constexpr days root_lifetime{3653};
constexpr days leaf_lifetime{90};
constexpr days leaf_renewal_age{30};
// Every client refuses a certificate from its future, and runners' clocks are often wrong.
constexpr days clock_skew{1};

// "[::1]" and "Example.COM." as a certificate spells them.
std::string certificate_name(std::string_view host) {
  if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);
  if (host.ends_with('.')) host.remove_suffix(1);
  return lower(host);
}

}  // namespace

PemPair Authority::generate(Time now) {
  const Credentials root =
      make_root({.from = now - clock_skew, .until = now + root_lifetime}).value();
  return {.certificate = root.chain_pem(), .key = root.key_pem()};
}

Result<std::unique_ptr<Authority>> Authority::load(const PemPair& pem) {
  Result<Credentials> issuer = Credentials::parse(pem.certificate, pem.key);
  if (!issuer) return issuer.error();
  if (X509_check_ca(issuer->certificate()) != 1) {
    return Error{.code = Errc::invalid,
                 .cause = "the certificate is not a CA, so clients would refuse what it signs",
                 .remedy = "give one with basicConstraints CA:TRUE and keyUsage keyCertSign"};
  }
  Result<PrivateKey> leaf_key = make_key();
  if (!leaf_key) return leaf_key.error();
  std::unique_ptr<Authority> authority(new Authority(std::move(*issuer), std::move(*leaf_key)));
  // A CA that cannot sign should fail at startup, not in the first job.
  MM_TRY(authority->context_for("localhost", std::min(wall_time(), authority->expires() - 1s)));
  return authority;
}

Authority::Authority(Credentials issuer, PrivateKey leaf_key)
    : issuer_(std::move(issuer)),
      leaf_key_(std::move(leaf_key)),
      certificate_pem_(issuer_.chain_pem()),
      expires_(issuer_.expires()) {}

Result<std::shared_ptr<SSL_CTX>> Authority::context_for(std::string_view host, Time now) {
  if (now >= expires_) {
    return Error{.code = Errc::tls,
                 .cause = "the CA certificate expired on " + iso_date(expires_),
                 .remedy = "replace the CA and set the runners up again"};
  }
  const std::string name = certificate_name(host);
  if (std::shared_ptr<SSL_CTX> known = cached_context(name, now)) return known;

  // Signed outside the lock, so that a new host does not hold up handshakes on other threads.
  const Validity validity{.from = now - clock_skew,
                          .until = std::min<Time>(now + leaf_lifetime, expires_)};
  const Result<Credentials> leaf = make_leaf(issuer_, leaf_key_, name, validity);
  if (!leaf) return leaf.error();
  Result<std::shared_ptr<SSL_CTX>> context = server_context(*leaf);
  if (context) remember(name, *context, now);
  return context;
}

std::shared_ptr<SSL_CTX> Authority::cached_context(const std::string& host, Time now) {
  const std::scoped_lock lock(mutex_);
  const auto found = leaves_.find(host);
  if (found == leaves_.end()) return nullptr;
  Leaf& leaf = found->second;
  // The clock may have been set back since the leaf was signed.
  if (now <= leaf.issued - clock_skew || now >= leaf.issued + leaf_renewal_age) return nullptr;
  leaf.last_use = ++uses_;
  return leaf.context;
}

void Authority::remember(const std::string& host, std::shared_ptr<SSL_CTX> context, Time now) {
  const std::scoped_lock lock(mutex_);
  leaves_[host] = {.context = std::move(context), .issued = now, .last_use = ++uses_};
  if (leaves_.size() <= max_hosts) return;
  leaves_.erase(std::ranges::min_element(leaves_, {},
                                         [](const auto& entry) { return entry.second.last_use; }));
}

}  // namespace mm
