#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "common/headers.h"
#include "common/url.h"

namespace mm {

// The request fields that authenticate a client to upstream.
Headers credentials_in(const Headers& request);

// Whether the query has a value that is not known to be harmless, and so must not be shown.
bool has_secret_query(std::string_view url);
// Whether a query value looks like a credential. The file is then private even if it is mapped.
bool has_credential_query(std::string_view url);

// Redacts or seals secrets wherever they would be stored or shown.
class Secrets {
 public:
  explicit Secrets(std::string key) : key_(std::move(key)) {}

  // The URL with a keyed hash in place of each secret query value.
  [[nodiscard]] std::string redact(std::string_view url) const;

  // Older catalogs and buckets have keys in which only the listed credentials are redacted.
  // former_key() gives that key for a URL, if it differs. current_key() converts it to redact()'s
  // form.
  [[nodiscard]] std::optional<std::string> former_key(std::string_view url) const;
  [[nodiscard]] std::string current_key(std::string_view key) const;

  // A name for whoever holds these credentials. Empty if there are none.
  [[nodiscard]] std::string auth_scope_of(const Headers& credentials) const;

  // For secrets that must be read back, such as a mapping with a signed source.
  [[nodiscard]] std::string seal(std::string_view text) const;
  [[nodiscard]] std::optional<std::string> unseal(std::string_view sealed) const;

 private:
  std::string key_;
};

// What Secrets::redact() gives, as a URL. It loses its query if that would make it too long.
Url redacted(const Url& url, const Secrets& secrets);

}  // namespace mm
