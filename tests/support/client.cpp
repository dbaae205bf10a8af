#include "tests/support/client.h"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "common/text.h"

namespace mm::test {
namespace {

std::string host_for(const Request& request) {
  if (request.method == "CONNECT") return request.target;
  if (request.target.starts_with('/')) return "127.0.0.1";
  return std::string(split(request.target, '/').at(1));
}

bool has_body(std::string_view method, int status) {
  const bool tunnel = method == "CONNECT" && status == 200;
  return !tunnel && method != "HEAD" && status >= 200 && status != 204 && status != 304;
}

}  // namespace

Json Reply::json() const { return Json::parse(body); }

std::ostream& operator<<(std::ostream& stream, const Reply& reply) {
  constexpr std::size_t excerpt = 300;
  return stream << fmt::format("\n{} {}\n{}{}\n({} bytes, {})", reply.status, reply.reason,
                               reply.headers.str(), printable(reply.body.substr(0, excerpt)),
                               reply.body.size(), name_of(reply.ending));
}

testing::AssertionResult delivered(const Reply& reply, std::string_view content) {
  if ((reply.status != 200 && reply.status != 206) || reply.ending != Ending::whole) {
    return testing::AssertionFailure() << reply;
  }
  if (reply.body == content) return testing::AssertionSuccess();
  const auto offset = std::ranges::mismatch(content, reply.body).in1 - content.begin();
  return testing::AssertionFailure()
         << "differs at byte " << offset << " of the " << content.size() << " expected" << reply;
}

testing::AssertionResult failed_visibly(const Reply& reply) {
  return testing::AssertionResult(reply.status >= 400 || reply.ending == Ending::aborted) << reply;
}

testing::AssertionResult has_status(const Reply& reply, int status) {
  // An error in answer to a range announces one byte, and never sends it.
  const bool is_cut_error =
      status >= 400 && reply.headers["Content-Length"] == "1" && reply.body.empty();
  const Ending expected = is_cut_error ? Ending::aborted : Ending::whole;
  return testing::AssertionResult(reply.status == status && reply.ending == expected) << reply;
}

testing::AssertionResult contains(std::string_view text, std::string_view part) {
  constexpr std::size_t excerpt = 4000;
  return testing::AssertionResult(text.find(part) != std::string_view::npos)
         << "looked for \"" << part << "\" in: " << text.substr(0, excerpt);
}

Connection& Connection::send(Request request) {
  request.headers.add_if_absent("Host", host_for(request));
  const bool takes_body = request.method == "POST" || request.method == "PUT";
  if ((takes_body || !request.body.empty()) && !request.headers.has("Transfer-Encoding")) {
    request.headers.add_if_absent("Content-Length", std::to_string(request.body.size()));
  }
  method_ = request.method;
  expect_another_reply();
  // If the server has hung up, reading tells how.
  wire_.write(fmt::format("{} {} HTTP/1.1\r\n{}{}", request.method, request.target,
                          request.headers.str(), request.body));
  return *this;
}

void Connection::expect_another_reply() {
  reply_ = {};
  body_ = {};
}

const Reply& Connection::read_head() {
  if (reply_.status != 0) return reply_;
  const std::optional<std::string> line = wire_.read_line();
  std::optional<Headers> headers = line ? Headers::read(wire_) : std::nullopt;
  if (!headers) {
    reply_.ending = wire_.ending();
    return reply_;
  }
  const auto [status, reason] = cut(cut(*line, ' ').second, ' ');
  reply_.status = std::stoi(std::string(status));
  reply_.reason = reason;
  reply_.headers = std::move(*headers);
  if (has_body(method_, reply_.status)) body_ = BodyReader::of_response(reply_.headers);
  return reply_;
}

const Reply& Connection::read_body(std::size_t size) {
  if (read_head().status == 0) return reply_;
  body_.read(wire_, reply_.body, size);
  reply_.ending = body_.ending();
  return reply_;
}

const Reply& Connection::finish() { return read_body(std::string::npos); }

}  // namespace mm::test
