#include "tests/support/server.h"

#include <fmt/core.h>
#include <sys/resource.h>

#include <csignal>
#include <nlohmann/json.hpp>

#include "common/encoding.h"
#include "common/text.h"
#include "tests/support/content.h"

namespace mm::test {
namespace {

constexpr const char* map_name = "url_map.json";

std::optional<std::uint16_t> announced_port(const std::string& messages) {
  constexpr std::string_view address = "://127.0.0.1:";
  const std::size_t at = messages.find(address, messages.find("listening on "));
  if (at == std::string::npos || messages.find('\n', at) == std::string::npos) return std::nullopt;
  return static_cast<std::uint16_t>(std::stoi(messages.substr(at + address.size())));
}

bool has_sanitizer_report(std::string_view messages) {
  return contains(messages, "Sanitizer") || contains(messages, "runtime error:");
}

Headers admin_headers() {
  return {{"Authorization", std::string("Bearer ") + Server::admin_token}};
}

}  // namespace

std::string program() {
  const char* other = std::getenv("MODELMIRROR");
  return other != nullptr ? other : MODELMIRROR_BINARY;
}

Server::Server(const Origin& origin) {
  write_map(R"({"version": 1, "rules": [{"match": "http://zoo.test/**", "action": "mirror"},
                                        {"match": "https://zoo.test/**", "action": "mirror"}]})");
  connect_flags = {"--connect-to", fmt::format("::127.0.0.1:{}", origin.port())};
  map_flags = {"--map", scratch_.path() / map_name};
  allow_flags = {"--allow-upstream", "127.0.0.1/32"};
  trust_flags = {"--upstream-ca", scratch_.write("origin.pem", origin.certificate_pem())};
  environment = {std::string("MODELMIRROR_ADMIN_TOKEN=") + admin_token};
}

void Server::write_map(std::string_view text) const { scratch_.write(map_name, text); }

std::shared_ptr<TestClock> Server::use_test_clock() {
  const std::filesystem::path file = scratch_.path() / "clock";
  environment.insert(
      environment.end(),
      {fmt::format("{}={}", TestClock::variable, file.string()), "MODELMIRROR_STALL_TIMEOUT=10h",
       "MODELMIRROR_IDLE_TIMEOUT=10h", "MODELMIRROR_DRAIN_TIMEOUT=10m"});
  return clock_ = std::make_shared<TestClock>(file);
}

void Server::start(const Words& flags) {
  Words words = {clock_ ? MODELMIRROR_CLOCKED_BINARY : program(),
                 "serve",
                 "--listen",
                 "127.0.0.1:0",
                 "--data-dir",
                 data_dir()};
  for (const Words& more : {connect_flags, map_flags, allow_flags, trust_flags, flags}) {
    words.insert(words.end(), more.begin(), more.end());
  }
  // Two, whatever the machine has, so that clients of one fill sit on different threads.
  Words variables = {"MODELMIRROR_THREADS=2"};
  variables.insert(variables.end(), environment.begin(), environment.end());
  process_.emplace(Command{.words = words, .home = scratch_.path(), .environment = variables});

  const bool settled =
      eventually([this] { return announced_port(process_->err()) || process_->has_exited(); });
  if (!settled || process_->has_exited()) {
    process_->signal(SIGKILL);
    throw std::runtime_error("modelmirror did not start: " + collect().err);
  }
  port_ = *announced_port(process_->err());
}

void Server::start_with(const Json& map, const Words& flags) {
  write_map(map.dump(2));
  start(flags);
}

void Server::stop() {
  process_->signal(SIGTERM);
  await_clean_exit();
}

void Server::await_clean_exit() { EXPECT_EQ(collect().exit_code, 0) << "from modelmirror serve"; }

void Server::restart(const Words& flags) {
  stop();
  start(flags);
}

void Server::limit(int resource, std::uint64_t value) const {
  const rlimit limits{value, value};
  checked(::prlimit(process_id(), static_cast<__rlimit_resource>(resource), &limits, nullptr),
          "prlimit");
}

void Server::crash() {
  process_->signal(SIGKILL);
  EXPECT_EQ(collect().exit_code, 128 + SIGKILL) << "modelmirror had already died";
}

Outcome Server::collect() {
  Outcome outcome = process_->wait();
  process_.reset();
  earlier_runs_.out += outcome.out;
  earlier_runs_.err += outcome.err;
  EXPECT_FALSE(has_sanitizer_report(outcome.err));
  return outcome;
}

Connection Server::tunnel(const std::string& host_and_port) const {
  Connection connection = connect();
  const Reply reply = connection.ask({.method = "CONNECT", .target = host_and_port});
  if (reply.status != 200) throw std::runtime_error("no tunnel: " + testing::PrintToString(reply));
  return connection;
}

Connection Server::open(Request request) const {
  constexpr std::string_view secure = "https://";
  if (!request.target.starts_with(secure)) {
    if (request.target.starts_with('/')) {
      request.headers.add_if_absent("Host", fmt::format("127.0.0.1:{}", port_));
    }
    return std::move(connect().send(std::move(request)));
  }
  const std::size_t path_at = request.target.find('/', secure.size());
  const std::string host = request.target.substr(secure.size(), path_at - secure.size());
  request.target.erase(0, path_at);
  request.headers.add_if_absent("Host", host);
  Connection connection = tunnel(host + ":443");
  connection.wire().start_tls(host, get("/ca.pem").body);
  return std::move(connection.send(std::move(request)));
}

Reply Server::ask(Request request) const { return open(std::move(request)).finish(); }

Connection Server::begin(const std::string& target, Headers headers) const {
  return open({.target = target, .headers = std::move(headers)});
}

Reply Server::get(const std::string& target, Headers headers) const {
  return ask({.target = target, .headers = std::move(headers)});
}

Reply Server::head(const std::string& target, Headers headers) const {
  return ask({.method = "HEAD", .target = target, .headers = std::move(headers)});
}

Reply Server::admin(const std::string& method, const std::string& route) const {
  return ask({method, "/api/v1" + route, admin_headers()});
}

Reply Server::admin(const std::string& method, const std::string& route, const Json& body) const {
  return ask({method, "/api/v1" + route, admin_headers(), body.dump()});
}

Json Server::list(const std::string& route, const std::string& url) const {
  const Reply reply = admin("GET", url.empty() ? route : route + "?url=" + percent_encode(url));
  if (reply.status != 200) throw std::runtime_error("no list: " + testing::PrintToString(reply));
  return reply.json().at("items");
}

bool Server::lists(const std::string& route, const std::string& url) const {
  return eventually([&] { return !list(route, url).empty(); });
}

Outcome Server::job(const std::string& commands) const {
  // Without both proxy variables a client would look for the real host, so the job stops instead.
  const std::string script = fmt::format(R"sh(set -e
setup=$(curl -fsS {}/env.sh)
eval "$setup"
: "${{http_proxy:?}}" "${{https_proxy:?}}"
{})sh",
                                         url(), commands);
  return run({.words = {"sh", "-c", script}, .home = scratch_.path()});
}

Outcome Server::cli(const Words& arguments, const Words& variables) const {
  Words words = {program()};
  words.insert(words.end(), arguments.begin(), arguments.end());
  Outcome outcome = run({.words = words, .home = scratch_.path(), .environment = variables});
  EXPECT_FALSE(has_sanitizer_report(outcome.err)) << outcome;
  return outcome;
}

std::string Server::url() const { return fmt::format("http://127.0.0.1:{}", port_); }

std::filesystem::path Server::blob_path(std::string_view content) const {
  const std::string hex = sha256_hex(content);
  return data_dir() / "blobs" / "sha256" / hex.substr(0, 2) / hex;
}

std::string Server::access_log() const {
  return earlier_runs_.out + (process_ ? process_->out() : "");
}

std::string Server::messages() const {
  return earlier_runs_.err + (process_ ? process_->err() : "");
}

}  // namespace mm::test
