#include "server/net/request_reader.h"

#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/basic_parser.hpp>

#include "common/url.h"
#include "server/http/request_checks.h"

namespace mm {
namespace {

namespace beast = boost::beast;
namespace http = beast::http;

constexpr std::size_t head_read_size = 2 * kib;
constexpr std::size_t body_read_size = 64 * kib;

// Fills in a Request, and hands over each piece of the body without copying it.
class Parser final : public http::basic_parser<true> {
 public:
  explicit Parser(Request& request) : request_(request) {
    header_limit(max_header_size);
    body_limit(open_end);
  }

  std::string_view take_piece() { return std::exchange(piece_, {}); }

 private:
  using Text = beast::string_view;
  using Code = beast::error_code;

  void on_request_impl(http::verb /*verb*/, Text method, Text target, int version,
                       Code& /*error*/) override {
    request_.method = method;
    request_.target = target;
    request_.version = version;
  }
  void on_field_impl(http::field /*field*/, Text name, Text value, Code& /*error*/) override {
    if (!is_header_done()) request_.headers.add(name, value);  // Trailers are dropped.
  }
  std::size_t on_body_impl(Text body, Code& /*error*/) override {
    piece_ = body;
    return body.size();
  }
  std::size_t on_chunk_body_impl(std::uint64_t /*left*/, Text body, Code& error) override {
    return on_body_impl(body, error);
  }

  // NOLINTBEGIN(readability-named-parameter)
  void on_response_impl(int, Text, int, Code&) override {}
  void on_header_impl(Code&) override {}
  void on_body_init_impl(const boost::optional<std::uint64_t>&, Code&) override {}
  void on_chunk_header_impl(std::uint64_t, Text, Code&) override {}
  void on_finish_impl(Code&) override {}
#if BOOST_VERSION >= 109000
  void on_trailer_field_impl(http::field, Text, Text, Code&) override {}
#endif
  // NOLINTEND(readability-named-parameter)

  Request& request_;
  std::string_view piece_;
};

Error malformed(std::string_view why) {
  return {Errc::invalid, "the request is not valid HTTP/1.1: " + std::string(why),
          "check the client, and whether the mirror's address starts with http:// or https://"};
}

bool has_bare_line_feed(std::string_view head) {
  for (std::size_t at = head.find('\n'); at != head.npos; at = head.find('\n', at + 1)) {
    if (at == 0 || head[at - 1] != '\r') return true;
  }
  return false;
}

// Beast may have taken the request line off `head` already.
Error too_large(const Request& request, std::string_view head) {
  const std::size_t url_length = request.method.empty() ? head.find('\n') : request.target.size();
  if (url_length > max_url_length) {
    return {Errc::url_too_long, "the URL is over " + format_size(max_url_length),
            "use a shorter one"};
  }
  return {Errc::header_too_large, "the request's header is over " + format_size(max_header_size),
          "send fewer or shorter fields"};
}

}  // namespace

struct RequestReader::State {
  // Beast puts no limit on a chunk's header or on trailers; this does.
  beast::flat_buffer buffer{2 * body_read_size};
  std::optional<Parser> held;
  Parser* parser = nullptr;
  Request* request = nullptr;

  beast::error_code parse() {
    beast::error_code error = http::error::need_more;
    if (buffer.size() != 0) buffer.consume(parser->put(buffer.data(), error));
    return error;
  }
};

RequestReader::RequestReader() : state_(std::make_unique<State>()) {}
RequestReader::~RequestReader() = default;

Task<bool> RequestReader::receive(Transport& transport) {
  beast::flat_buffer& buffer = state_->buffer;
  const bool in_body = state_->parser != nullptr && state_->parser->is_header_done();
  const std::size_t wanted = in_body ? body_read_size : std::max(head_read_size, buffer.size());
  if (buffer.size() + wanted > buffer.max_size()) co_return false;

  const asio::mutable_buffer room = buffer.prepare(wanted);
  const std::span<char> into(static_cast<char*>(room.data()), room.size());
  const std::optional<std::size_t> count = co_await transport.read_some(into);
  buffer.commit(count.value_or(0));
  co_return count.value_or(0) != 0;
}

std::string_view RequestReader::unread() const {
  return {static_cast<const char*>(state_->buffer.cdata().data()), state_->buffer.size()};
}

std::string RequestReader::take_unread() {
  std::string bytes(unread());
  state_->buffer.clear();
  return bytes;
}

void RequestReader::start(Request& request) {
  request.method.clear();
  request.target.clear();
  request.headers.clear();
  request.version = 11;
  state_->request = &request;
  state_->parser = &state_->held.emplace(request);
  if (state_->buffer.capacity() > 2 * head_read_size) state_->buffer.shrink_to_fit();
}

Result<bool> RequestReader::parse_head() {
  if (!state_->parser->got_some()) {
    // RFC 9112 2.2: empty lines before a request are ignored.
    state_->buffer.consume(std::min(unread().find_first_not_of("\r\n"), unread().size()));
    // Beast would wait for the end of a header that never comes.
    if (!unread().empty() && unread().front() < ' ') return malformed("it is not text");
  }
  const beast::error_code error = state_->parse();
  if (error == http::error::need_more) {
    // Beast would wait for a CRLF that such a client never sends.
    if (has_bare_line_feed(unread())) return malformed("a line ends without a carriage return");
    return false;
  }
  if (error == http::error::header_limit) return too_large(*state_->request, unread());
  if (error) return malformed(error.message());
  state_->request->has_body = !state_->parser->is_done();
  MM_TRY(check_request(*state_->request));
  return true;
}

Task<Result<std::string_view>> RequestReader::read_body(Transport& transport) {
  while (!has_ended()) {
    const beast::error_code error = state_->parse();
    if (error && error != http::error::need_more) co_return malformed(error.message());
    const std::string_view piece = state_->parser->take_piece();
    if (!piece.empty()) co_return piece;
    if (!error) continue;
    const bool received = co_await receive(transport);
    if (!received) co_return malformed("its body broke off");
  }
  co_return std::string_view();
}

bool RequestReader::has_ended() const { return state_->parser->is_done(); }

bool RequestReader::wants_keep_alive() const { return state_->parser->keep_alive(); }

}  // namespace mm
