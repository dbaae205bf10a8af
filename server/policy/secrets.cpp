#include "server/policy/secrets.h"

#include <algorithm>

#include "common/crypto.h"
#include "common/text.h"
#include "server/policy/query_parameters.h"

namespace mm {
namespace {

template <class Predicate>
std::string with_values_hashed(std::string_view url, std::string_view key, Predicate is_hidden) {
  auto [base, rest] = cut(url, '?');
  if (std::ranges::none_of(split(rest, '&'), is_hidden)) return std::string(url);
  std::string redacted(base);
  for (char separator = '?'; !rest.empty(); separator = '&') {
    const auto [parameter, others] = cut(rest, '&');
    redacted += separator;
    if (is_hidden(parameter)) {
      const auto [name, value] = has_secret_for_name(parameter)
                                     ? std::pair(std::string_view(), parameter)
                                     : cut(parameter, '=');
      redacted.append(name).append("=").append(redacted_mark);
      redacted.append(keyed_hash(key, value), 0, 32);
    } else {
      redacted += parameter;
    }
    rest = others;
  }
  return redacted;
}

bool is_secret_parameter(std::string_view parameter) {
  return sensitivity_of(parameter) != Sensitivity::harmless;
}

}  // namespace

Headers credentials_in(const Headers& request) {
  Headers credentials;
  for (const std::string_view name : {"Authorization", "Cookie", "Private-Token", "Job-Token",
                                      "X-Api-Key", "X-Auth-Token", "X-JFrog-Art-Api"}) {
    if (!request.get(name).empty()) credentials.add(name, request.get(name));
  }
  return credentials;
}

bool has_secret_query(std::string_view url) {
  return sensitivity_of_query(url) != Sensitivity::harmless;
}

bool has_credential_query(std::string_view url) {
  return sensitivity_of_query(url) >= Sensitivity::likely_credential;
}

std::string Secrets::redact(std::string_view url) const {
  return with_values_hashed(url, key_, is_secret_parameter);
}

std::optional<std::string> Secrets::former_key(std::string_view url) const {
  std::string key = with_values_hashed(url, key_, [](std::string_view parameter) {
    return sensitivity_of(parameter) == Sensitivity::credential;
  });
  if (key == redact(url)) return std::nullopt;
  return key;
}

std::string Secrets::current_key(std::string_view key) const {
  return with_values_hashed(key, key_, [](std::string_view parameter) {
    return is_secret_parameter(parameter) && !cut(parameter, '=').second.starts_with(redacted_mark);
  });
}

Url redacted(const Url& url, const Secrets& secrets) {
  const Result<Url> hidden = Url::parse(secrets.redact(url.spelling()));
  return hidden ? *hidden : Url::parse(cut(url.str(), '?').first).value();
}

std::string Secrets::auth_scope_of(const Headers& credentials) const {
  return credentials.empty() ? "" : keyed_hash(key_, credentials.wire());
}

std::string Secrets::seal(std::string_view text) const { return encrypt(key_, text); }

std::optional<std::string> Secrets::unseal(std::string_view sealed) const {
  return decrypt(key_, sealed);
}

}  // namespace mm
