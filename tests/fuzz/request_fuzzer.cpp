// The input is what a client sends on one connection.

#include "common/event_loop.h"
#include "common/text.h"
#include "server/net/request_reader.h"
#include "tests/fuzz/property.h"

namespace mm::fuzz {
namespace {

class Recording final : public Transport {
 public:
  Recording(std::string_view bytes, std::size_t step) : bytes_(bytes), step_(step) {}

  Task<std::optional<std::size_t>> read_some(std::span<char> into) override {
    const std::size_t count = bytes_.copy(into.data(), std::min(into.size(), step_));
    bytes_.remove_prefix(count);
    co_return count;
  }
  Task<bool> write(std::string_view /*head*/, std::string_view /*body*/) override {
    co_return false;
  }
  Task<bool> write(std::string_view /*head*/, const File& /*file*/, ByteRange /*range*/) override {
    co_return false;
  }
  Task<> end() override { co_return; }
  Task<> abort() override { co_return; }

 private:
  std::string_view bytes_;
  std::size_t step_;
};

void check(const Request& request, const std::string& body) {
  const Headers& headers = request.headers;
  require(is_one_line(request.method) && is_one_line(request.target), "a request line is one");
  for (const Header& field : headers) {
    require(is_one_line(field.name) && is_one_line(field.value), "a field is one line");
  }
  require(headers.count("Host") <= 1, "there is one host");
  require(headers.count("Content-Length") + headers.count("Transfer-Encoding") <= 1,
          "there is one way to find the end");
  if (headers.has("Transfer-Encoding")) {
    require(request.version >= 11 && request.has_body, "a coding is chunked over HTTP/1.1");
  } else {
    require(parse_number(headers.get("Content-Length")).value_or(0) == body.size(),
            "the body is as long as the header says");
  }
}

Task<bool> read_request(RequestReader& reader, Transport& client, Request& request,
                        std::string& body) {
  reader.start(request);
  Result<bool> parsed = reader.parse_head();
  while (parsed && !*parsed) {
    const bool received = co_await reader.receive(client);
    if (!received) co_return false;
    parsed = reader.parse_head();
  }
  if (!parsed) co_return false;
  while (true) {
    const Result<std::string_view> piece = co_await reader.read_body(client);
    if (!piece || piece->empty()) co_return piece.has_value();
    body += *piece;
  }
}

// The requests up to the first that is refused.
Task<std::vector<std::string>> requests_in(std::string_view bytes, std::size_t step) {
  Recording client(bytes, step);
  RequestReader reader;
  Request request;
  std::vector<std::string> seen;
  while (true) {
    std::string body;
    const bool is_whole = co_await read_request(reader, client, request, body);
    if (!is_whole) co_return seen;
    check(request, body);
    seen.push_back(request.method + ' ' + request.target + '\n' + request.headers.wire() + body);
  }
}

Task<bool> check_connection(std::string_view bytes) {
  const std::vector<std::string> at_once = co_await requests_in(bytes, bytes.size());
  const std::vector<std::string> in_pieces = co_await requests_in(bytes, 1 + bytes.size() % 23);
  require(at_once == in_pieces, "how the bytes are cut into packets changes nothing");
  co_return !at_once.empty();
}

}  // namespace
}  // namespace mm::fuzz

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace mm;
  if (run_here(fuzz::check_connection(fuzz::text_of(data, size)))) ++fuzz::accepted;
  return 0;
}
