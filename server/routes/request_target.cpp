#include "server/routes/request_target.h"

#include <algorithm>

#include <fmt/format.h>
#include "common/text.h"
#include "common/url_syntax.h"
#include "server/protocols/adapters.h"
#include "server/protocols/oci/names.h"

namespace mm {
namespace {

RequestTarget local_address(std::string_view target) {
  // The job's label is read by job_of().
  if (target.starts_with("/j/")) target.remove_prefix(std::min(target.find('/', 3), target.size()));
  if (!target.starts_with("/t/")) return {.target = std::string(target)};
  const auto [token, rest] = cut(target.substr(3), '/');
  return {.target = "/" + std::string(rest), .token = std::string(token)};
}

Result<RequestTarget> tunnel_address(const Request& request) {
  if (request.peer.interception || split_authority(request.target).port.empty() ||
      request.target.find_first_of("/?#") != std::string::npos) {
    return Error{Errc::invalid, "CONNECT takes a host and a port, and cannot be nested",
                 "send CONNECT host:443"};
  }
  Result<Url> url = Url::parse("https://" + request.target);
  if (!url) return url.error();
  return RequestTarget{.url = std::move(*url)};
}

// Inside a tunnel, the CONNECT has settled the host; no request may name another.
Result<Url> intercepted_url(const Interception& tunnel, const std::string& target) {
  const std::string origin = (tunnel.tls ? "https://" : "http://") + tunnel.authority;
  if (target.starts_with('/')) return Url::parse(origin + target);
  Result<Url> url = Url::parse(target);
  const Result<Url> expected = Url::parse(origin);
  if (!url || (expected && url->origin() == expected->origin())) return url;
  return Error{Errc::invalid, "the request names another host than its CONNECT did",
               "open a connection for each host"};
}

}  // namespace

std::string_view RequestTarget::path() const { return cut(target, '?').first; }
std::string_view RequestTarget::query() const { return cut(target, '?').second; }

Result<RequestTarget> request_target_of(const Request& request,
                                        std::span<const std::string> aliases) {
  if (request.method == std::string_view("CONNECT")) return tunnel_address(request);
  const std::optional<Interception>& tunnel = request.peer.interception;
  if (!tunnel && request.target.starts_with('/')) return local_address(request.target);

  Result<Url> url = tunnel ? intercepted_url(*tunnel, request.target) : Url::parse(request.target);
  if (!url) return url.error();
  if (!is_own_address(*url, request.peer.local, aliases))
    return RequestTarget{.url = std::move(*url)};
  const std::string_view spelling = url->spelling();
  return local_address(spelling.substr(spelling.find('/', url->scheme().size() + 3)));
}

bool is_own_address(const Url& url, const Endpoint& local, std::span<const std::string> aliases) {
  if (url.port() != local.port) return false;
  if (url.host() == "localhost") return local.address.is_loopback();
  return IpAddress::parse(url.host()) == local.address ||
         std::ranges::find(aliases, url.host()) != aliases.end();
}

Url own_url(const Request& request) {
  const bool is_secure = request.peer.tls || request.headers.get("X-Forwarded-Proto") == "https";
  const std::string scheme = is_secure ? "https://" : "http://";
  const Result<Url> named = Url::parse(scheme + std::string(request.headers.get("Host")));
  return named ? *named : Url::parse(scheme + request.peer.local.str()).value();
}

std::string mirrored_url(std::string_view target) {
  auto [scheme, rest] = cut(target.substr(1), '/');
  for (const RepositoryProtocol* protocol : repository_protocols()) {
    if (scheme == protocol->names().mount)
      return fmt::format("{}/{}", protocol->names().origin, rest);
  }
  if (scheme == "v2") return oci::url_behind(target);
  if (scheme.ends_with(':')) {
    scheme.remove_suffix(1);
    // Some clients and servers merge the two slashes.
    if (rest.starts_with('/')) rest.remove_prefix(1);
  }
  if (!iequals(scheme, "https") && !iequals(scheme, "http")) return "";
  std::string url;
  url.reserve(scheme.size() + 3 + rest.size());
  url.append(scheme).append("://").append(rest);
  return url;
}

std::string prefix_before(const Url& url, const Request& request,
                          std::span<const std::string> aliases) {
  const RequestTarget address = request_target_of(request, aliases).value();
  const std::string_view first = cut(address.path().substr(1), '/').first;
  const bool is_mount = std::ranges::any_of(
      repository_protocols(), [&](auto* each) { return each->names().mount == first; });
  return fmt::format(
      "{}{}{}/{}", own_url(request).origin(), address.token.empty() ? "" : "/t/", address.token,
      is_mount ? std::string(first) : fmt::format("{}/{}", url.scheme(), url.authority()));
}

}  // namespace mm
