#pragma once

#include <gtest/gtest.h>

#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>

#include "tests/support/message.h"

namespace mm::test {

using Json = nlohmann::json;

// Exactly what arrived. Nothing is retried, followed or decoded.
struct Reply {
  int status = 0;  // 0 if not even the header came.
  std::string reason;
  Headers headers;
  std::string body;
  Ending ending = Ending::unfinished;

  [[nodiscard]] Json json() const;
};

std::ostream& operator<<(std::ostream& stream, const Reply& reply);

// A 200 or 206 that ended properly and holds these bytes.
testing::AssertionResult delivered(const Reply& reply, std::string_view content);
// An error status or an abort: no downloader would keep this as the file.
testing::AssertionResult failed_visibly(const Reply& reply);
testing::AssertionResult has_status(const Reply& reply, int status);
testing::AssertionResult contains(std::string_view text, std::string_view part);

// A client's connection, with one request under way at a time.
class Connection {
 public:
  explicit Connection(Wire wire) : wire_(std::move(wire)) {}

  // Adds Host and, unless the request has its own framing, Content-Length.
  Connection& send(Request request);

  // Each reads as far as it must, and returns all that has arrived for the current request.
  const Reply& read_head();
  const Reply& read_body(std::size_t size);
  const Reply& finish();

  Reply ask(Request request) { return send(std::move(request)).finish(); }
  void hang_up() { wire_.close(); }

  // For bytes that send() would not write, and for the inside of a tunnel.
  Wire& wire() { return wire_; }
  // Forgets an interim response, so that the final one can be read.
  void expect_another_reply();

 private:
  Wire wire_;
  std::string method_;
  Reply reply_;
  BodyReader body_;
};

}  // namespace mm::test
