#include "server/http/status.h"

namespace mm {

std::string_view usual_reason(int status) {
  switch (status) {
    case 200: return "OK";
    case 201: return "Created";
    case 202: return "Accepted";
    case 204: return "No Content";
    case 206: return "Partial Content";
    case 302: return "Found";
    case 304: return "Not Modified";
    case 401: return "Unauthorized";
    case 403: return "Forbidden";
    case 404: return "Not Found";
    case 410: return "Gone";
    default: return "";
  }
}

ErrorStatus status_of(const Error& error) {
  constexpr std::string_view malformed = "http_request_error";
  constexpr std::string_view denied = "http_request_denied";
  constexpr std::string_view ours = "proxy_internal_response";
  constexpr std::string_view theirs = "destination_unavailable";
  switch (error.code) {
    case Errc::invalid: return {400, "Bad Request", malformed};
    case Errc::unauthorized: return {401, "Unauthorized", denied};
    case Errc::proxy_unauthorized: return {407, "Proxy Authentication Required", denied};
    case Errc::forbidden: return {403, "Forbidden", denied};
    case Errc::not_mapped: return {403, "Not in URL map", denied};
    case Errc::denied: return {403, "Denied by URL map", denied};
    case Errc::not_found: return {404, "Not Found", ours};
    case Errc::wrong_method: return {405, "Method Not Allowed", malformed};
    case Errc::conflict: return {409, "Conflict", ours};
    case Errc::precondition_failed: return {412, "Precondition Failed", ours};
    case Errc::too_large: return {413, "Content Too Large", malformed};
    case Errc::url_too_long: return {414, "URI Too Long", malformed};
    case Errc::unsatisfiable: return {416, "Range Not Satisfiable", ours};
    case Errc::unprocessable: return {422, "Unprocessable Content", ours};
    case Errc::header_too_large: return {431, "Request Header Fields Too Large", malformed};
    case Errc::address_refused:
      return {403, "Upstream address not allowed", "destination_ip_prohibited"};
    case Errc::loop: return {502, "Proxy loop detected", "proxy_loop_detected"};
    case Errc::dns: return {502, "Upstream host not found", "dns_error"};
    case Errc::unreachable: return {502, "Upstream unreachable", "connection_refused"};
    case Errc::tls: return {502, "Upstream certificate not trusted", "tls_certificate_error"};
    case Errc::timeout: return {504, "Upstream timed out", "connection_read_timeout"};
    case Errc::broken_off: return {502, "Upstream broke off", "http_response_incomplete"};
    case Errc::upstream_refused:
      return {error.upstream_status, usual_reason(error.upstream_status), theirs};
    case Errc::upstream_failed: return {502, "Upstream failed", theirs};
    case Errc::rate_limited: return {502, "Upstream rate limit", theirs};
    case Errc::needs_client:
    case Errc::protocol: return {502, "Upstream answer unusable", "http_protocol_error"};
    case Errc::wrong_bytes: return {502, "Upstream bytes failed their check", ours};
    case Errc::mixed_versions: return {502, "Client has part of another version", ours};
    case Errc::wrong_content: return {502, "Upstream sent something else than the file", ours};
    case Errc::offline: return {504, "Not stored and mirror is offline", ours};
    case Errc::bucket: return {503, "Bucket unavailable", ours};
    case Errc::busy: return {503, "Mirror is busy", "connection_limit_reached"};
    case Errc::no_space: return {507, "Mirror is out of space", "proxy_internal_error"};
    case Errc::disk: return {507, "Mirror's disk failed", "proxy_internal_error"};
    case Errc::internal: break;
  }
  return {502, "Mirror failed", "proxy_internal_error"};
}

}  // namespace mm
