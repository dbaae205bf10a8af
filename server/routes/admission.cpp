#include "server/routes/admission.h"

#include <fmt/format.h>

#include <algorithm>
#include "common/crypto.h"
#include "common/encoding.h"
#include "common/text.h"
#include "server/policy/address_filter.h"

namespace mm {
namespace {

constexpr std::size_t max_job_length = 200;

// What follows the scheme in an Authorization field.
std::string_view proof(std::string_view field, std::string_view scheme) {
  const auto [found, rest] = cut(field, ' ');
  return iequals(found, scheme) ? trim(rest) : "";
}

// "user:password"
std::string proxy_login(const Request& request) {
  const std::string_view field = request.headers.get("Proxy-Authorization");
  return field.empty() ? "" : from_base64(proof(field, "Basic")).value_or("");
}

// Excludes proxy requests: a browser that uses the mirror as its proxy names other sites by design.
bool is_direct_without_token(const Request& request, const Settings& settings) {
  return settings.client_token.empty() && !request.peer.interception &&
         request.target.starts_with('/');
}

// Whether the host is a name that no outsider could rebind to this machine.
bool is_own_name(std::string_view host, const Settings& settings) {
  if (host.ends_with('.')) host.remove_suffix(1);
  return IpAddress::parse(host) || host == "localhost" || host.ends_with(".localhost") ||
         host == "host.docker.internal" || std::ranges::count(settings.aliases, host) != 0;
}

}  // namespace

std::string job_of(const Request& request) {
  std::string job(request.headers.get(job_field));
  if (job.empty() && request.peer.interception) return request.peer.interception->job;
  if (job.empty()) {
    job = cut(proxy_login(request), ':').first;
    if (job == unnamed_job) job.clear();
  }
  if (job.empty() && request.target.starts_with("/j/"))
    job = percent_decode(cut(std::string_view(request.target).substr(3), '/').first);
  return job.empty() ? job : job_label(job);
}

std::string job_label(std::string_view text) { return printable(text.substr(0, max_job_length)); }

Result<void> check_network(const Request& request, const Settings& settings) {
  const std::vector<Cidr>& allowed = settings.allowed_clients;
  if (allowed.empty() || is_listed(request.peer.remote.address, allowed)) return {};
  return Error{Errc::forbidden, fmt::format("{} may not use this mirror", request.peer.name),
               "add its network with --allow-client"};
}

Result<void> check_token(const Request& request, const RequestTarget& address,
                         const Settings& settings) {
  const std::string& token = settings.client_token;
  // Requests inside a tunnel are covered by the token of its CONNECT.
  if (token.empty() || request.peer.interception) return {};
  if (same_secret(address.token, token) ||
      same_secret(cut(proxy_login(request), ':').second, token)) {
    return {};
  }
  const std::string cause = "the client token is missing or wrong";
  // Not 401, which would make the client send credentials that are meant for upstream.
  if (request.target.starts_with('/')) {
    return Error{Errc::forbidden, cause, "put /t/TOKEN before the path"};
  }
  return Error{.code = Errc::proxy_unauthorized,
               .cause = cause,
               .remedy = "give it as the proxy's password: http://JOB:TOKEN@HOST:PORT",
               .headers = {{"Proxy-Authenticate", R"(Basic realm="modelmirror")"}}};
}

Result<void> check_host(const Request& request, const Settings& settings) {
  // With a list of allowed clients, any host name that those clients use is accepted.
  if (!is_direct_without_token(request, settings) || !settings.allowed_clients.empty()) return {};
  const std::string_view named = request.headers.get("Host");
  if (named.empty() || named.starts_with("127.0.0.1:")) return {};
  const Result<Url> url = Url::parse(fmt::format("http://{}", named));
  if (url && is_own_name(url->host(), settings)) return {};
  return Error{
      Errc::forbidden,
      fmt::format("this mirror does not go by the name {}", printable(named.substr(0, 255))),
      "ask for it as localhost, or give it that name with --alias"};
}

Result<void> check_not_from_page(const Request& request, const Settings& settings) {
  if (!is_direct_without_token(request, settings)) return {};
  const Headers& fields = request.headers;
  const std::string_view site = fields.get("Sec-Fetch-Site");
  const std::string_view origin = fields.get("Origin");
  // Browsers send Sec-Fetch-Site to loopback and over TLS, and elsewhere at most an Origin.
  const bool is_foreign =
      site.empty() ? !origin.empty() && !origin.ends_with(fmt::format("://{}", fields.get("Host")))
                   : site != "same-origin" && site != "none";
  // Sec-Fetch-User says that a person has followed a link.
  if (!is_foreign || fields.has("Sec-Fetch-User")) return {};
  return Error{Errc::forbidden, "a web page of another site has made this request",
               "start the mirror with --client-token, and give that page the token"};
}

Result<void> check_no_stray_token(const RequestTarget& address, const Settings& settings) {
  if (settings.client_token.empty()) return {};
  constexpr std::string_view mark = "/t/";
  const std::string_view text = address.url ? address.url->str() : address.target;
  for (std::size_t at = text.find(mark); at != text.npos; at = text.find(mark, at + 1)) {
    const std::string_view rest = text.substr(at + mark.size());
    if (same_secret(rest.substr(0, rest.find_first_of("/?&")), settings.client_token)) {
      return invalid(
          "the client token is in the middle of this URL",
          "put /t/TOKEN first in the path, and give the mirror's other names to --alias");
    }
  }
  return {};
}

Result<void> check_admin(const Request& request, std::string_view admin_token) {
  if (same_secret(proof(request.headers.get("Authorization"), "Bearer"), admin_token)) return {};
  return Error{.code = Errc::unauthorized,
               .cause = "the admin token is missing or wrong",
               .remedy =
                   "send the one in the server's admin.token file, as Authorization: Bearer "
                   "TOKEN or in MODELMIRROR_ADMIN_TOKEN",
               .headers = {{"WWW-Authenticate", R"(Bearer realm="modelmirror")"}}};
}

Result<void> check_scraper(const Request& request, const RequestTarget& address,
                           const Settings& settings) {
  if (check_admin(request, settings.admin_token)) return {};
  MM_TRY(check_network(request, settings));
  MM_TRY(check_host(request, settings));
  if (check_token(request, address, settings) ||
      same_secret(proof(request.headers.get("Authorization"), "Bearer"), settings.client_token)) {
    return {};
  }
  return Error{.code = Errc::unauthorized,
               .cause = "the token is missing or wrong",
               .remedy = "send the client token or the admin token, as Authorization: Bearer TOKEN",
               .headers = {{"WWW-Authenticate", R"(Bearer realm="modelmirror")"}}};
}

}  // namespace mm
