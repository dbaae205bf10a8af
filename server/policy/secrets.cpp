#include "server/policy/secrets.h"

#include <algorithm>
#include <array>

#include "common/crypto.h"
#include "common/encoding.h"
#include "common/text.h"

namespace mm {
namespace {

constexpr std::string_view concealed_mark = "concealed-";

bool has_secret_name(std::string_view parameter) {
  static constexpr std::array names = {"auth", "code",   "key", "key-pair-id", "pass",
                                       "pat",  "policy", "pwd", "sas",         "sig"};
  static constexpr std::array parts = {
      "accessid", "accesskey", "access_key", "apikey", "api-key",   "api_key", "authkey",
      "auth_key", "authoriz",  "credential", "hmac",   "jwt",       "passw",   "resourcekey",
      "rlkey",    "secret",    "session",    "_sig",   "signature", "token"};
  const auto [escaped_name, value] = cut(parameter, '=');
  if (value.empty()) return false;
  const std::string name = lower(percent_decode(escaped_name));
  return std::ranges::find(names, name) != names.end() ||
         std::ranges::any_of(parts, [&](auto part) { return name.find(part) != name.npos; });
}

// Its value may hold parameters of its own: after a semicolon, or in a URL.
bool is_secret_parameter(std::string_view parameter) {
  if (has_secret_name(parameter)) return true;
  const std::string value = percent_decode(cut(parameter, '=').second);
  for (std::string_view rest = value; rest.find_first_of("?&;") != std::string_view::npos;) {
    rest.remove_prefix(rest.find_first_of("?&;") + 1);
    if (has_secret_name(rest.substr(0, rest.find_first_of("?&;")))) return true;
  }
  return value.starts_with(concealed_mark);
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
  return std::ranges::any_of(split(cut(url, '?').second, '&'), is_secret_parameter);
}

std::string Secrets::conceal(std::string_view url) const {
  if (!has_secret_query(url)) return std::string(url);
  auto [base, rest] = cut(url, '?');
  std::string concealed(base);
  for (char separator = '?'; !rest.empty(); separator = '&') {
    const auto [parameter, others] = cut(rest, '&');
    concealed += separator;
    if (is_secret_parameter(parameter)) {
      const auto [name, value] = cut(parameter, '=');
      concealed.append(name)
          .append("=")
          .append(concealed_mark)
          .append(keyed_hash(key_, value), 0, 32);
    } else {
      concealed += parameter;
    }
    rest = others;
  }
  return concealed;
}

Url concealed(const Url& url, const Secrets& secrets) {
  const Result<Url> hidden = Url::parse(secrets.conceal(url.spelling()));
  return hidden ? *hidden : Url::parse(cut(url.str(), '?').first).value();
}

std::string Secrets::audience_of(const Headers& credentials) const {
  return keyed_hash(key_, credentials.wire());
}

std::string Secrets::seal(std::string_view text) const { return encrypt(key_, text); }

std::optional<std::string> Secrets::unseal(std::string_view sealed) const {
  return decrypt(key_, sealed);
}

}  // namespace mm
