#include "server/routes/admission.h"

#include <fmt/format.h>

#include "common/crypto.h"
#include "common/encoding.h"
#include "common/text.h"
#include "server/policy/address.h"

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

}  // namespace

std::string job_of(const Request& request) {
  std::string job(request.headers.get(job_field));
  if (job.empty() && request.peer.interception) return request.peer.interception->job;
  if (job.empty()) job = cut(proxy_login(request), ':').first;
  if (job.empty() && request.target.starts_with("/j/"))
    job = percent_decode(cut(std::string_view(request.target).substr(3), '/').first);
  return job.empty() ? job : printable(job.substr(0, max_job_length));
}

Result<void> check_network(const Request& request, const Settings& settings) {
  const std::vector<Cidr>& allowed = settings.allowed_clients;
  if (allowed.empty() || is_listed(request.peer.remote.address, allowed)) return {};
  return Error{Errc::forbidden, fmt::format("{} may not use this mirror", request.peer.name),
               "add its network with --allow-client"};
}

Result<void> check_token(const Request& request, const Address& address, const Settings& settings) {
  const std::string& token = settings.client_token;
  // The CONNECT has shown it for all that comes inside.
  if (token.empty() || request.peer.interception) return {};
  if (same_secret(address.token, token) ||
      same_secret(cut(proxy_login(request), ':').second, token)) {
    return {};
  }
  const std::string cause = "the client token is missing or wrong";
  // Not 401, which would draw credentials that belong to upstream.
  if (request.target.starts_with('/')) {
    return Error{Errc::forbidden, cause, "put /t/TOKEN before the path"};
  }
  return Error{.code = Errc::proxy_unauthorized,
               .cause = cause,
               .remedy = "give it as the proxy's password: http://JOB:TOKEN@HOST:PORT",
               .headers = {{"Proxy-Authenticate", R"(Basic realm="modelmirror")"}}};
}

Result<void> check_no_stray_token(const Address& address, const Settings& settings) {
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

Result<void> check_scraper(const Request& request, const Address& address,
                           const Settings& settings) {
  if (check_admin(request, settings.admin_token)) return {};
  MM_TRY(check_network(request, settings));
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
