#include "server/http/request_checks.h"

#include "common/text.h"
#include "common/url.h"

namespace mm {
namespace {

Error ambiguous(std::string cause) {
  return {Errc::invalid, std::move(cause),
          "send one Content-Length, or Transfer-Encoding: chunked alone over HTTP/1.1"};
}

Result<void> check_framing(const Request& request) {
  const Headers& headers = request.headers;
  const std::size_t lengths = headers.count("Content-Length");
  const std::size_t codings = headers.count("Transfer-Encoding");
  if (lengths + codings > 1) return ambiguous("the request gives its length more than once");
  if (lengths == 1 && !parse_number(headers.get("Content-Length"))) {
    return ambiguous("the request's Content-Length is not one number");
  }
  if (codings == 1 &&
      (request.version < 11 || !iequals(headers.get("Transfer-Encoding"), "chunked"))) {
    return ambiguous("the request's Transfer-Encoding is not supported");
  }
  if (request.has_body && request.method == "CONNECT") {
    return Error{Errc::invalid, "the CONNECT request has a body", "send none"};
  }
  return {};
}

}  // namespace

Result<void> check_request(const Request& request) {
  if (request.target.size() > max_url_length) {
    return Error{Errc::url_too_long, "the URL is over " + format_size(max_url_length),
                 "use a shorter one"};
  }
  const std::size_t hosts = request.headers.count("Host");
  if (hosts > 1 || (hosts == 0 && request.version >= 11 && request.method != "CONNECT")) {
    return Error{Errc::invalid, "the request does not have exactly one Host field", "send one"};
  }
  return check_framing(request);
}

}  // namespace mm
