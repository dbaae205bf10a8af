#include "server/protocols/oci/tokens.h"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "common/encoding.h"
#include "common/json.h"
#include "common/text.h"
#include "server/protocols/oci/names.h"

namespace mm::oci {
namespace {

constexpr std::string_view manifest_types =
    "application/vnd.oci.image.index.v1+json, application/vnd.oci.image.manifest.v1+json, "
    "application/vnd.docker.distribution.manifest.list.v2+json, "
    "application/vnd.docker.distribution.manifest.v2+json, */*;q=0.1";

std::string_view parameter_in(std::string_view challenge, std::string_view name) {
  const std::size_t at = challenge.find(std::string(name) + '=');
  if (at == npos) return "";
  const std::string_view value = challenge.substr(at + name.size() + 1);
  return value.starts_with('"') ? cut(value.substr(1), '"').first : cut(value, ',').first;
}

std::optional<Url> with_parameter(std::string_view url, std::string_view name,
                                  std::string_view value) {
  const Result<Url> longer = Url::parse(fmt::format(
      "{}{}{}={}", url, url.find('?') == npos ? '?' : '&', name, percent_encode(value)));
  return longer ? std::optional(*longer) : std::nullopt;
}

}  // namespace

std::optional<Url> token_service_in(const UpstreamResponse& refusal) {
  const std::string_view challenge = refusal.head.headers.get("WWW-Authenticate");
  if (refusal.head.status != 401 || !istarts_with(challenge, "Bearer ")) return std::nullopt;
  const std::optional<Url> service = with_parameter(parameter_in(challenge, "realm"), "service",
                                                    parameter_in(challenge, "service"));
  // A password that came over TLS does not leave without it.
  return service && service->scheme() == "http" && refusal.url.scheme() == "https" ? std::nullopt
                                                                                   : service;
}

std::string TokenExchange::scope_of(const Url& url) const {
  return Name::parse(url).value_or(Name()).repository;
}

std::optional<Message> TokenExchange::request_for(const Url& url,
                                                  const UpstreamResponse* refusal) const {
  if (refusal == nullptr || refusal->url.path() != url.path()) return std::nullopt;
  std::optional<Url> service = token_service_in(*refusal);
  const std::string name =
      scope_of(url).substr(url.origin().size() + std::string_view("/v2/").size());
  if (service)
    service = with_parameter(service->spelling(), "scope", fmt::format("repository:{}:pull", name));
  return service ? std::optional(Message{*service}) : std::nullopt;
}

Result<Grant> TokenExchange::grant_in(const Url& url, const UpstreamResponse& answer,
                                      std::string_view body) const {
  const nlohmann::json json = json_or_null(body);
  const std::string_view token = string_in(json, json.contains("token") ? "token" : "access_token");
  if (token.empty()) {
    return Error{Errc::protocol,
                 fmt::format("the token service at {} sent no token", answer.url.authority()),
                 "check the registry's settings"};
  }
  const std::uint64_t seconds =
      std::min<std::uint64_t>(count_in(json, "expires_in").value_or(60), 3600);
  return Grant{
      url, {{"Authorization", fmt::format("Bearer {}", token)}}, std::chrono::seconds(seconds)};
}

// A registry may have moved to another host, whose token is for that host alone.
Message TokenExchange::download(const Url& url, const Grant* grant) const {
  Message message{url};
  if (grant != nullptr) {
    const Result<Url> moved =
        grant->url.resolve(url.spelling().substr(url.spelling().find("/v2/")));
    if (moved) message = {*moved, grant->fields};
  }
  if (Name::parse(url).value_or(Name()).kind == Name::Kind::manifest)
    message.fields.add("Accept", manifest_types);
  return message;
}

}  // namespace mm::oci
