#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "tests/support/wire.h"

// HTTP/1.1 written afresh, so that the tests share no parser, and no parser's bugs, with the
// server.
namespace mm::test {

class Headers {
 public:
  struct Field {
    std::string name;
    std::string value;
  };

  Headers() = default;
  Headers(std::initializer_list<Field> fields) : fields_(fields) {}

  // Reads up to the empty line.
  static std::optional<Headers> read(Wire& wire);

  [[nodiscard]] bool has(std::string_view name) const;
  // Empty if absent. Repeated fields are joined with commas.
  std::string operator[](std::string_view name) const;

  void add_if_absent(std::string name, std::string value);

  // With the empty line.
  [[nodiscard]] std::string str() const;

 private:
  std::vector<Field> fields_;
};

struct Request {
  std::string method = "GET";
  std::string target;
  Headers headers;
  std::string body;
};

// One chunk of a chunked body. An empty one ends the body.
std::string chunk(std::string_view data);

// Takes the framing off a body.
class BodyReader {
 public:
  BodyReader() = default;  // Of a message that has none.
  static BodyReader of_request(const Headers& headers);
  static BodyReader of_response(const Headers& headers);

  // Appends to `body` until it has `size` bytes or the message has ended.
  void read(Wire& wire, std::string& body, std::size_t size = std::string::npos);

  [[nodiscard]] Ending ending() const { return ending_; }

 private:
  enum class Framing : std::uint8_t { length, chunks, close };

  void start_chunk(Wire& wire);

  Framing framing_ = Framing::length;
  std::uint64_t left_ = 0;  // Of the body, or of the chunk.
  Ending ending_ = Ending::unfinished;
};

}  // namespace mm::test
