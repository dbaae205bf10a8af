#include "tests/support/origin.h"

#include <fmt/core.h>
#include <sys/socket.h>

#include "common/text.h"

namespace mm::test {
namespace {

constexpr const char* certified_names =
    "IP:127.0.0.1,DNS:zoo.test,DNS:cdn.test,DNS:bucket.test,DNS:other.test,"
    "DNS:github.com,DNS:download.pytorch.org,DNS:pypi.org";

std::string_view path_of(std::string_view target) { return cut(target, '?').first; }

std::optional<Request> read_request(Wire& wire) {
  const std::optional<std::string> line = wire.read_line();
  const std::optional<Headers> headers = line ? Headers::read(wire) : std::nullopt;
  if (!headers) return std::nullopt;
  const auto [method, rest] = cut(*line, ' ');
  Request request{.method = std::string(method),
                  .target = std::string(cut(rest, ' ').first),
                  .headers = *headers};
  if (iequals(request.headers["Expect"], "100-continue")) {
    wire.write("HTTP/1.1 100 Continue\r\n\r\n");
  }
  BodyReader body = BodyReader::of_request(request.headers);
  body.read(wire, request.body);
  if (body.ending() != Ending::whole) return std::nullopt;
  return request;
}

}  // namespace

void Exchange::reply(int status, std::string_view body, Headers headers) {
  headers.add_if_absent("Content-Length", std::to_string(body.size()));
  head(status, headers).send(body);
}

Exchange& Exchange::head(int status, const Headers& headers) {
  return raw(fmt::format("HTTP/1.1 {} Scripted\r\n{}", status, headers.str()));
}

Exchange& Exchange::send(std::string_view bytes) {
  if (!open_ || request_.method == "HEAD") return *this;
  // Counted first, so that a test which has received the bytes also sees them in the count.
  origin_.body_bytes_sent_ += bytes.size();
  return raw(bytes);
}

Exchange& Exchange::raw(std::string_view bytes) {
  open_ = open_ && wire_.write(bytes);
  return *this;
}

Exchange& Exchange::wait_for(const Gate& gate) {
  const Instant deadline = now() + 2 * patience;
  while (open_ && !gate.pass_within(20ms)) open_ = !origin_.stopping_ && now() < deadline;
  return *this;
}

Origin::Origin()
    : identity_(Identity::make(certified_names)), acceptor_([this] { accept_all(); }) {}

Origin::~Origin() {
  stopping_ = true;
  listener_.stop();
  acceptor_.join();
  {
    const std::scoped_lock lock(mutex_);
    for (const int socket : open_sockets_) ::shutdown(socket, SHUT_RDWR);
  }
  conversations_.clear();
}

void Origin::on(const std::string& target, Script script) {
  const std::scoped_lock lock(mutex_);
  scripts_[target] = std::move(script);
}

std::vector<Request> Origin::requests(std::string_view path) const {
  const std::scoped_lock lock(mutex_);
  std::vector<Request> found;
  for (const Request& request : requests_) {
    if (path.empty() || path_of(request.target) == path) found.push_back(request);
  }
  return found;
}

void Origin::accept_all() {
  while (std::optional<Descriptor> socket = listener_.accept()) {
    ++connections_;
    const std::scoped_lock lock(mutex_);
    std::erase_if(conversations_,
                  [this](const std::jthread& each) { return ended_.contains(each.get_id()); });
    ended_.clear();
    open_sockets_.insert(socket->get());
    conversations_.emplace_back(
        [this, peer = std::move(*socket)]() mutable { converse(std::move(peer)); });
  }
}

void Origin::converse(Descriptor socket) {
  const int number = socket.get();
  Wire wire(std::move(socket));
  bool open = wire.accept_tls_if_offered(identity_.context.get());
  while (open) open = answer_one(wire);
  const std::scoped_lock lock(mutex_);
  open_sockets_.erase(number);
  ended_.insert(std::this_thread::get_id());
}

bool Origin::answer_one(Wire& wire) {
  const std::optional<Request> request = read_request(wire);
  if (!request) return false;
  Exchange exchange(*this, wire, *request);
  const Script script = record_and_route(*request);
  script(exchange);
  return exchange.is_open() && !iequals(request->headers["Connection"], "close");
}

Script Origin::record_and_route(const Request& request) {
  const std::scoped_lock lock(mutex_);
  if (records_) requests_.push_back(request);
  if (down_) return [](Exchange& exchange) { exchange.reply(503, "out of order"); };
  auto found = scripts_.find(request.target);
  if (found == scripts_.end()) found = scripts_.find(path_of(request.target));
  if (found == scripts_.end()) return [](Exchange& exchange) { exchange.reply(404, "not here"); };
  return found->second;
}

}  // namespace mm::test
