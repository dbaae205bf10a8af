#include "server/policy/client_fields.h"

#include <algorithm>
#include <array>

#include <fmt/ranges.h>
#include "common/text.h"
#include "server/policy/secrets.h"
#include "server/protocols/adapters.h"

namespace mm {
namespace {

bool is_known_field(std::string_view name) {
  static constexpr auto names = std::to_array<std::string_view>({"Accept",
                                                                 "b3",
                                                                 "baggage",
                                                                 "cached_model_revision",
                                                                 "Cache-Control",
                                                                 "DNT",
                                                                 "Expect",
                                                                 "Forwarded",
                                                                 "From",
                                                                 "Host",
                                                                 "Origin",
                                                                 "Pragma",
                                                                 "Priority",
                                                                 "Range",
                                                                 "Referer",
                                                                 "Request-Id",
                                                                 "Snapshot",
                                                                 "traceparent",
                                                                 "tracestate",
                                                                 "Upgrade-Insecure-Requests",
                                                                 "User-Agent",
                                                                 "Via",
                                                                 "x-aliyun-region-id",
                                                                 "X-Amzn-Trace-Id",
                                                                 "X-Cloud-Trace-Context",
                                                                 "X-Correlation-Id",
                                                                 "X-HF-Download-Counter",
                                                                 "x-ms-client-request-id",
                                                                 "x-ms-date",
                                                                 "x-ms-range",
                                                                 "X-Real-IP",
                                                                 "X-Request-Id",
                                                                 "X-Trace-Id"});
  static constexpr auto prefixes = std::to_array<std::string_view>(
      {"Accept-", "amz-sdk-", "Content-", "If-", "npm-", "pacote-", "Sec-", "sentry-", "snapshot-",
       "Want-", "X-B3-", "x-datadog-", "X-Forwarded-", "X-Modelmirror-"});
  return std::ranges::any_of(names, [&](auto known) { return iequals(name, known); }) ||
         std::ranges::any_of(prefixes, [&](auto prefix) { return istarts_with(name, prefix); });
}

// A page that came by mirror URL may have the mirror's token in its address.
bool names_mirror_token(std::string_view referer) {
  const std::size_t token = referer.find("/t/");
  if (token == npos) return false;
  const std::string rest = "/" + std::string(cut(referer.substr(token + 3), '/').second);
  return rest.starts_with("/http") || std::ranges::any_of(repository_protocols(), [&](auto* each) {
           return rest.starts_with("/" + std::string(each->names().mount) + "/");
         });
}

// Some clients send a line for each type.
std::string accept_in(const Headers& request) {
  if (request.count("Accept") < 2) return std::string(request.get("Accept"));
  return fmt::format("{}", fmt::join(request.list("Accept"), ", "));
}

}  // namespace

Headers forwarded_fields(const Headers& request) {
  Headers fields;
  for (const std::string_view name : {"Accept", "User-Agent", "Referer"}) {
    if (!request.get(name).empty()) fields.add(name, request.get(name));
  }
  if (fields.has("Accept")) fields.set("Accept", accept_in(request));
  if (request.has(client_agent_field)) fields.set("User-Agent", request.get(client_agent_field));
  if (fields.get("Accept") == "*/*") fields.remove("Accept");
  if (names_mirror_token(fields.get("Referer"))) fields.remove("Referer");
  return fields;
}

Headers unknown_fields(const Headers& request) {
  const Headers credentials = credentials_in(request);
  Headers unknown;
  for (const Header& field : request.end_to_end()) {
    if (!is_known_field(field.name) && !credentials.has(field.name))
      unknown.add(field.name, field.value);
  }
  return unknown;
}

std::string specific_accept(const Headers& request) {
  std::string accept = accept_in(request);
  return accept.find("*/*") == npos ? accept : "";
}

bool is_signed_request(const Headers& request) {
  const std::string_view scheme = cut(request.get("Authorization"), ' ').first;
  return scheme == "AWS" || scheme.starts_with("SharedKey") || scheme.find("-HMAC-") != npos;
}

}  // namespace mm
