#include "server/fleet/fleet_key.h"

#include <fmt/format.h>
#include <openssl/evp.h>

#include <array>
#include <map>
#include <stdexcept>
#include <vector>

#include "common/crypto.h"
#include "server/fleet/layout.h"
#include "server/fleet/shared_ca.h"

namespace mm {
namespace {

using layout::Json;

// By the field of the document that each one opens.
using Passphrases = std::map<std::string, std::string>;

// Anyone who can read the bucket can guess passphrases offline, so each guess is made costly.
std::string stretched(std::string_view passphrase, const std::string& salt) {
  const std::vector<unsigned char> salt_bytes(salt.begin(), salt.end());
  std::array<unsigned char, 32> key{};
  if (EVP_PBE_scrypt(passphrase.data(), passphrase.size(), salt_bytes.data(), salt_bytes.size(),
                     1U << 14U, 8, 1, 0, key.data(), key.size()) != 1)
    throw std::runtime_error("OpenSSL cannot run scrypt");
  return {key.begin(), key.end()};
}

Passphrases passphrases_of(const Bucket& bucket, const NodeKeys& node_keys) {
  Passphrases passphrases;
  if (!node_keys.admin_token.empty()) passphrases["by_admin_token"] = node_keys.admin_token;
  if (!bucket.lasting_secret().empty()) passphrases["by_access_key"] = bucket.lasting_secret();
  return passphrases;
}

Error locked_out(const Bucket& bucket) {
  return {Errc::bucket,
          fmt::format("the keys in {} open with neither this node's admin token nor its AWS key",
                      bucket.name()),
          "set MODELMIRROR_ADMIN_TOKEN to the fleet's token; if it has none, first set one where "
          "the bucket was first used, and start modelmirror there once",
          200};
}

Error nothing_to_seal_with(const Bucket& bucket) {
  return {Errc::bucket,
          fmt::format("the fleet's keys must be encrypted in {}, and this node has neither an "
                      "admin token nor a permanent AWS key to do that with",
                      bucket.name()),
          "give every node the same MODELMIRROR_ADMIN_TOKEN, made with `openssl rand -hex 16`",
          200};
}

// The node that seals the bucket decides who else can open it. So a job leaves sealing to the
// servers, unless it has their token, or the secret is unencrypted and no server has ever joined.
Result<bool> should_seal(Bucket& bucket, const NodeKeys& node_keys, bool is_in_clear) {
  if (node_keys.role == Role::server) return true;
  if (!is_in_clear) return node_keys.role == Role::command || !node_keys.admin_token.empty();
  const Result<std::vector<std::string>> cas = stored_cas(bucket);
  if (!cas) return cas.error();
  return cas->empty() && !passphrases_of(bucket, node_keys).empty();
}

Json sealed_document(const FleetKeys& keys, bool has_cas_in_clear) {
  Json document = {{"salt", random_hex(16)}, {"sealed", encrypt(keys.fleet_key, keys.secret)}};
  if (has_cas_in_clear) document["has_cas_in_clear"] = true;
  return document;
}

// Decrypts the document, and adds this node's passphrases to those that open it. Only a server
// replaces an existing passphrase, which is how a token is changed.
FleetKeys open_and_share(layout::Document& document, const Passphrases& passphrases,
                         std::string fleet_key, Role role) {
  Passphrases unlisted;
  for (const auto& [field, passphrase] : passphrases) {
    const std::string key = stretched(passphrase, document.text("salt"));
    if (const std::optional<std::string> opened = decrypt(key, document.text(field.c_str()))) {
      fleet_key = *opened;
    } else if (role == Role::server || !document.json.contains(field)) {
      unlisted[field] = key;
    }
  }
  const std::optional<std::string> secret = decrypt(fleet_key, document.text("sealed"));
  if (!secret) return {};
  for (const auto& [field, key] : unlisted) document.json[field] = encrypt(key, fleet_key);
  return {*secret, fleet_key};
}

// Nothing if another node has changed the document meanwhile.
Result<std::optional<FleetKeys>> try_to_obtain(Bucket& bucket, const NodeKeys& node_keys) {
  const Result<std::optional<layout::Document>> stored =
      layout::read(bucket, layout::secret, layout::sealed_version);
  if (!stored) return stored.error();
  layout::Document document = stored->value_or(layout::Document());
  const Json before = document.json;
  const Passphrases passphrases = passphrases_of(bucket, node_keys);

  FleetKeys keys{document.text("secret"), node_keys.fleet_key};
  if (document.text("sealed").empty()) {
    const bool is_in_clear = !keys.secret.empty();
    if (*stored && !is_in_clear) return document.damaged();
    const Result<bool> seals = should_seal(bucket, node_keys, is_in_clear);
    if (!seals) return seals.error();
    if (!*seals) return std::optional(FleetKeys{keys.secret, ""});
    if (passphrases.empty()) return nothing_to_seal_with(bucket);
    // A new key, since the secret may have been read.
    keys = {is_in_clear ? keys.secret : node_keys.secret, random_hex(32)};
    document.json = sealed_document(keys, is_in_clear);
  }
  keys = open_and_share(document, passphrases, keys.fleet_key, node_keys.role);
  if (keys.secret.empty() && node_keys.role == Role::server) return locked_out(bucket);

  // Encrypt the CAs only once the fleet's key is stored in the bucket.
  const bool seals_cas =
      document.json == before && !keys.secret.empty() && before.contains("has_cas_in_clear");
  if (seals_cas) {
    MM_TRY(seal_stored_cas(bucket, keys.fleet_key));
    document.json.erase("has_cas_in_clear");
  }
  if (document.json == before) return std::optional(keys);
  const Result<bool> is_written = bucket.put_if(
      layout::secret, layout::text_of(document.json, layout::sealed_version), document.etag);
  if (!is_written) return is_written.error();
  if (!*is_written || document.json.contains("has_cas_in_clear")) return std::nullopt;
  return std::optional(keys);
}

}  // namespace

Result<FleetKeys> obtain_keys(Bucket& bucket, const NodeKeys& node_keys) {
  for (int race = 0; race < layout::max_races; ++race) {
    const Result<std::optional<FleetKeys>> keys = try_to_obtain(bucket, node_keys);
    if (!keys) return keys.error();
    if (*keys) return **keys;
  }
  return layout::contended(layout::secret);
}

Error lacks_fleet_key(std::string_view what) {
  return {Errc::forbidden, fmt::format("without the fleet's key, this mirror cannot {}", what),
          "set MODELMIRROR_ADMIN_TOKEN to the fleet's token"};
}

}  // namespace mm
