#include "server/policy/upstream_errors.h"

#include <fmt/format.h>

#include <algorithm>

#include "common/text.h"
#include "server/protocols/adapters.h"

namespace mm {
namespace {

Error kind_of_failure(int status) {
  switch (status) {
    case 401:
    case 403: return {Errc::upstream_refused, "", "send credentials that upstream accepts"};
    case 404:
    case 410:
      return {Errc::upstream_refused, "", "check the URL, or map it to a source that has the file"};
    case 429: return {Errc::rate_limited, "", "try again later, or send credentials"};
    case 408: return {Errc::upstream_failed, "", "try again later"};
    default: break;
  }
  if (status >= 500) return {Errc::upstream_failed, "", "try again later, or add another source"};
  return {Errc::protocol, "", "check the URL"};
}

// A parameter of a member such as `"api";r=0;t=120`.
std::optional<std::uint64_t> number_in(std::string_view member, std::string_view name) {
  for (const std::string_view parameter : split(member, ';')) {
    if (cut(parameter, '=').first == name) return parse_number(cut(parameter, '=').second);
  }
  return std::nullopt;
}

}  // namespace

bool is_redirect(const UpstreamHead& head) {
  const int status = head.status;
  return (status == 301 || status == 302 || status == 303 || status == 307 || status == 308) &&
         head.headers.has("Location");
}

Result<std::optional<std::uint64_t>> body_length(const Headers& headers) {
  if (headers.has("Transfer-Encoding") || !headers.has("Content-Length")) return std::nullopt;
  const std::vector<std::string_view> lengths = headers.list("Content-Length");
  if (lengths.empty() || !parse_number(lengths.front()) ||
      std::ranges::count(lengths, lengths.front()) != std::ssize(lengths)) {
    return Error{Errc::protocol, "upstream's Content-Length is not one number", "check the URL"};
  }
  return parse_number(lengths.front());
}

Error failure_of(const UpstreamResponse& answer) {
  Error error = kind_of_failure(answer.head.status);
  error.upstream_status = answer.head.status;
  error.cause = trim(fmt::format("{} answered {} {}", without_query(answer.url), answer.head.status,
                                 answer.head.reason));
  const auto pass_on = [&](std::string_view name) {
    for (const Header& field : answer.head.headers) {
      if (iequals(field.name, name)) error.headers.add(name, field.value);
    }
  };
  for (const std::string_view name :
       {"WWW-Authenticate", "Retry-After", "RateLimit", "RateLimit-Policy", "X-RateLimit-Remaining",
        "X-RateLimit-Reset"}) {
    pass_on(name);
  }
  // Pass on the error fields of every protocol, since any host may replace a protocol's usual host.
  for (const RepositoryProtocol* protocol : repository_protocols())
    std::ranges::for_each(protocol->names().error_fields, pass_on);
  return error;
}

std::optional<Duration> retry_after(const Error& error, Time now) {
  // Some hosts put these fields on every response.
  if (error.upstream_status != 429 && error.upstream_status != 503) return std::nullopt;
  const Headers& headers = error.headers;
  const auto seconds = [](std::uint64_t count) {
    return std::chrono::seconds(std::min<std::uint64_t>(count, 1ULL << 40U));
  };
  // Centuries would overflow the clock that deadlines are set on.
  const auto until = [now](Time time) { return std::clamp<Duration>(time - now, 0ms, 365 * 24h); };
  const std::string_view after = headers.get("Retry-After");
  if (const auto count = parse_number(after)) return until(now + seconds(*count));
  if (const auto date = parse_http_date(after)) return until(*date);
  if (error.upstream_status != 429) return std::nullopt;
  for (const std::string_view quota : headers.list("RateLimit")) {
    const std::optional<std::uint64_t> reset = number_in(quota, "t");
    if (reset && number_in(quota, "r").value_or(0) == 0) return until(now + seconds(*reset));
  }
  const std::optional<std::uint64_t> reset = parse_number(headers.get("X-RateLimit-Reset"));
  if (reset && parse_number(headers.get("X-RateLimit-Remaining")).value_or(0) == 0)
    return until(Time(seconds(*reset)));
  return std::nullopt;
}

std::string without_query(const Url& url) { return fmt::format("{}{}", url.origin(), url.path()); }

}  // namespace mm
