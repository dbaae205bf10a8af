#include "server/http/messages.h"

#include <fmt/format.h>

#include "common/text.h"
#include "common/units.h"
#include "server/http/status.h"

namespace mm {
namespace {

// An RFC 8941 string.
std::string structured_string(std::string_view text) {
  std::string result = "\"";
  for (const char c : printable(text.substr(0, 300))) {
    if (c == '"' || c == '\\') result += '\\';
    result += c;
  }
  return result + '"';
}

Headers error_headers(const Error& error) {
  std::string proxy_status =
      fmt::format("modelmirror; error={}; details={}", status_of(error).proxy_error,
                  structured_string(error.cause));
  if (error.upstream_status != 0) {
    proxy_status += fmt::format("; received-status={}", error.upstream_status);
  }
  Headers headers = error.headers;
  headers.add("Content-Type", "text/plain; charset=utf-8");
  headers.add("X-Content-Type-Options", "nosniff");
  headers.add("Cache-Control", "no-store");
  headers.add("Proxy-Status", proxy_status);
  return headers;
}

// A script that ignores the status would take an empty body for the rest of its file. The statuses
// that are left out are steps of a download that may yet succeed.
bool leaves_file_short(const Request& request, int status) {
  const std::optional<RangeSpec> asked = RangeSpec::parse(range_in(request.headers));
  if (!asked || !asked->first || request.method != "GET") return false;
  if (status == 401 || status == 407 || status == 412 || status == 416) return false;
  return status >= 500 || *asked->first > 0;
}

std::string error_text(const Error& error, std::string_view url) {
  const ErrorStatus status = status_of(error);
  std::string text = fmt::format("modelmirror: {} {}\n", status.status, status.reason);
  if (!url.empty()) text += fmt::format("URL:    {}\n", printable(url));
  text += fmt::format("Cause:  {}\n", without_controls(error.cause));
  if (!error.remedy.empty()) text += fmt::format("Remedy: {}\n", without_controls(error.remedy));
  return text;
}

}  // namespace

Response response_of(std::string_view content_type, std::string body, int status) {
  Response response{.status = status, .body = std::move(body)};
  response.headers.add("Content-Type", content_type);
  response.headers.add("X-Content-Type-Options", "nosniff");
  return response;
}

Task<> send(Responder& client, const Response& response) {
  const std::string fields = response.headers.wire();
  client.begin({.status = response.status,
                .reason = response.reason,
                .fields = fields,
                .length = response.body.size()});
  co_await client.finish(response.body);
}

Task<> send_error(const Request& request, Responder& client, const Error& error,
                  std::string_view url, const Response* form) {
  const ErrorStatus status = status_of(error);
  Headers headers = error_headers(error);
  if (form != nullptr) {
    for (const Header& field : form->headers) headers.set(field.name, field.value);
    const Response response{form->status, form->status == status.status ? status.reason : "",
                            headers, form->body};
    co_await send(client, response);
    co_return;
  }
  const std::string fields = headers.wire();
  const std::string text = range_in(request.headers).empty() ? error_text(error, url) : "";
  ResponseHead head{.status = status.status, .reason = status.reason, .fields = fields};
  // Clients that answer a challenge to CONNECT need a length to reuse the connection.
  if (text.empty() || request.method == "CONNECT") head.length = text.size();
  if (leaves_file_short(request, status.status)) {
    head.length = 1;
    client.begin(head);
    co_await client.flush();
    co_return;
  }
  client.begin(head);
  co_await client.finish(text);
}

Task<Result<std::string>> read_whole_body(const Request& request, Responder& client,
                                          std::size_t limit) {
  const std::uint64_t announced = parse_number(request.headers.get("Content-Length")).value_or(0);
  std::string body;
  while (announced <= limit && body.size() <= limit) {
    const Result<std::string_view> piece = co_await client.read_body();
    if (!piece) co_return piece.error();
    if (piece->empty()) co_return body;
    body += *piece;
  }
  co_return Error{Errc::too_large, "the request's body is over " + format_size(limit),
                  "send a smaller one"};
}

Error wrong_method(std::string_view allowed) {
  return {.code = Errc::wrong_method,
          .cause = "this route does not take that method",
          .remedy = fmt::format("use one of {}", allowed),
          .headers = {{"Allow", std::string(allowed)}}};
}

}  // namespace mm
