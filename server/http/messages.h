#pragma once

#include <string>
#include <string_view>

#include "common/headers.h"
#include "server/http/responder.h"

namespace mm {

// A response that is whole in memory.
struct Response {
  int status = 200;
  std::string_view reason;  // Empty for the usual one.
  Headers headers;
  std::string body;
};

Response response_of(std::string_view content_type, std::string body, int status = 200);

Task<> send(Responder& client, const Response& response);

// Sends plain text with the URL, the cause and the remedy. Some scripts save any body as the file,
// so the body is chunked, which they cannot use, and is empty for a Range request, where they would
// append it. If the error leaves a download incomplete, the response is aborted after the head.
// `form` replaces that text, for clients that expect errors in a form of their own.
Task<> send_error(const Request& request, Responder& client, const Error& error,
                  std::string_view url, const Response* form = nullptr);

Task<Result<std::string>> read_whole_body(const Request& request, Responder& client,
                                          std::size_t limit);

// `allowed` is a list such as "GET, HEAD".
Error wrong_method(std::string_view allowed);

}  // namespace mm
