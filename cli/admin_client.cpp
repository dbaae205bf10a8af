#include "cli/admin_client.h"

#include <fmt/format.h>

#include "common/encoding.h"
#include "common/event_loop.h"
#include "common/json.h"
#include "common/text.h"
#include "config/fields.h"
#include "config/machine.h"
#include "server/store/data_folder.h"

namespace mm::cli {
namespace {

// An answer may wait for a whole download. TCP keep-alive notices a server that has gone.
constexpr Duration timeout = 7 * 24h;

std::string first_line(const fs::path& file) {
  const Result<std::string> text = read_text(file);
  return text ? std::string(trim(*text)) : "";
}

Errc code_for(int status) {
  switch (status) {
    case 400: return Errc::invalid;
    case 401: return Errc::unauthorized;
    case 404: return Errc::not_found;
    case 409: return Errc::conflict;
    case 413: return Errc::too_large;
    case 422: return Errc::unprocessable;
    case 507: return Errc::no_space;
    default: return Errc::upstream_failed;
  }
}

Task<Result<void>> send_body(Exchange& exchange, const AdminClient::Reader& read) {
  for (bool has_more = true; has_more;) {
    const Result<std::string_view> piece = read();
    if (!piece) co_return piece.error();
    const bool wants_more = co_await exchange.write(*piece, timeout);
    has_more = wants_more && !piece->empty();
  }
  co_return Result<void>();
}

AdminClient::Writer appending_to(std::string& text) {
  return [&text](std::string_view piece) {
    text += piece;
    return Result<void>();
  };
}

}  // namespace

std::string named_server(const Arguments& arguments) {
  const std::string named = arguments.one("--server");
  return named.empty() ? environment_variable("MODELMIRROR_SERVER") : named;
}

UpstreamConfig direct_upstream() {
  return {.settings = {.allowed = {Cidr::parse("::/0").value(), Cidr::parse("0.0.0.0/0").value()},
                       .ca_file = environment_variable("SSL_CERT_FILE")},
          .via = "1.1 modelmirror-cli"};
}

std::string query_parameter(std::string_view name, std::string_view value) {
  return fmt::format("{}={}", name, percent_encode(value));
}

AdminClient AdminClient::of(const Server& server) {
  AdminClient client;
  client.server_ = server.url();
  client.token_ = server.settings().admin_token;
  return client;
}

Result<AdminClient> AdminClient::connect(const Arguments& arguments) {
  const Result<Settings> settings = arguments.load_settings();
  if (!settings) return settings.error();
  AdminClient client;
  client.token_ = settings->admin_token;

  const std::string named = named_server(arguments);
  if (named.empty()) {
    MM_TRY(client.find_server(*settings));
  } else {
    const bool has_scheme = named.find("://") != std::string::npos;
    const Result<Url> url = Url::parse(has_scheme ? named : "http://" + std::string(trim(named)));
    if (!url) return located("--server", url.error());
    client.server_ = trim(url->str(), "/");
  }
  // The data folder's token is for this machine's server, and goes to no other.
  const Url url = Url::parse(client.server_).value();
  const bool is_here = named.empty() || url.host() == "localhost" ||
                       IpAddress::parse(url.host()).value_or(IpAddress()).is_loopback();
  if (client.token_.empty() && is_here) {
    client.token_ = first_line(DataFolder::admin_token_file(settings->data_dir));
  }
  return client;
}

Result<void> AdminClient::find_server(const Settings& settings) {
  Settings own = settings;
  own.listen = Endpoint::parse("127.0.0.1:0").value();
  own.role = Role::command;
  own.threads = 1;
  own.allowed_clients.clear();
  own.tls_cert.clear();
  own.store.scrub_rate = 0;
  Result<std::unique_ptr<Server>> started = Server::start(own, {});
  if (started) {
    embedded_server_ = std::move(*started);
    server_ = embedded_server_->url();
    return {};
  }
  server_ = first_line(Server::url_file(settings.data_dir));
  if (started.error().code == Errc::conflict && Url::parse(server_)) return {};
  return started.error();
}

Result<Json> AdminClient::call(std::string_view method, std::string_view route,
                               const Json& body) const {
  const std::string sent = body.is_null() ? "" : dump_json(body);
  Message message{method, fmt::format("/api/v1{}", route)};
  if (!sent.empty()) {
    message.size = sent.size();
    message.read = [rest = std::string_view(sent)]() mutable { return std::exchange(rest, {}); };
  }
  std::string text;
  MM_TRY(run_here(exchange(message, appending_to(text))));
  if (text.empty() && method == "DELETE") return Json();
  Json answer = Json::parse(text, nullptr, false);
  if (answer.is_object()) return answer;
  return unreachable({Errc::protocol, "its answer is not JSON"});
}

Result<Json> AdminClient::list(std::string_view route) const {
  const char separator = route.find('?') == std::string_view::npos ? '?' : '&';
  Json items = Json::array();
  for (std::string next(route); !next.empty();) {
    Result<Json> page = call("GET", next);
    if (!page) return page;
    for (Json& item : (*page)["items"]) items.push_back(std::move(item));
    const Json& cursor = (*page)["next"];
    next = cursor.is_string() ? fmt::format("{}{}{}", route, separator,
                                            query_parameter("cursor", cursor.get<std::string>()))
                              : "";
  }
  return items;
}

Result<void> AdminClient::upload(const Sha256& sha256, std::uint64_t size,
                                 const Reader& read) const {
  std::string answer;
  return run_here(
      exchange({"PUT", "/api/v1/blobs/" + sha256.hex(), size, read}, appending_to(answer)));
}

Result<void> AdminClient::read(std::string_view path, const Writer& write) const {
  return run_here(exchange({"GET", std::string(path)}, write));
}

Task<Result<void>> AdminClient::exchange(const Message& message, const Writer& write) const {
  const Result<Url> url = Url::parse(server_ + message.path);
  if (!url) co_return url.error();
  Outgoing request{.method = std::string(message.method),
                   .url = *url,
                   .has_body = message.size.has_value(),
                   .body_size = message.size};
  if (message.path.starts_with("/api/")) request.headers.add("Authorization", "Bearer " + token_);
  Exchange exchange(co_await this_executor(), upstream_config_, request);
  if (request.has_body) {
    const Result<void> sent = co_await send_body(exchange, message.read);
    if (!sent) co_return sent;
  }
  const Result<UpstreamHead> head = co_await exchange.head(timeout);
  if (!head) co_return unreachable(head.error());

  std::string problem;
  const bool is_success = head->status / 100 == 2;
  const Writer take = is_success ? write : appending_to(problem);
  for (bool has_more = true; has_more;) {
    const Result<std::string_view> piece = co_await exchange.read(timeout);
    const Result<void> taken = piece ? take(*piece) : unreachable(piece.error());
    if (!taken) co_return taken;
    has_more = !piece->empty();
  }
  co_return is_success ? Result<void>() : refusal(*head, problem);
}

Error AdminClient::refusal(const UpstreamHead& head, std::string_view body) const {
  Json problem = Json::parse(body, nullptr, false);
  if (problem.is_object() && problem["detail"].is_string()) {
    return {code_for(head.status), problem["detail"].get<std::string>()};
  }
  return unreachable({Errc::protocol, fmt::format("it answered {} {}", head.status, head.reason)});
}

Error AdminClient::unreachable(const Error& error) const {
  const Url server = Url::parse(server_).value();  // The URL's path may hold the client token.
  return {Errc::unreachable,
          fmt::format("no modelmirror answers at {} ({})", server.origin(), error.cause),
          "start it, or correct --server or MODELMIRROR_SERVER"};
}

Result<AdminClient> connect_to_existing(const Arguments& arguments) {
  const Result<Settings> settings = arguments.load_settings();
  if (!settings) return settings.error();
  const bool is_named = !named_server(arguments).empty();
  const fs::path& folder = settings->data_dir;
  // Any other error is better told by whatever opens the folder.
  std::error_code error;
  if (!is_named && !fs::exists(folder / "blobs", error) && !error &&
      !fs::exists(folder / "catalog.sqlite", error)) {
    return Error{Errc::not_found, folder.string() + " is not a data folder",
                 "name the mirror with --data-dir or --server"};
  }
  return AdminClient::connect(arguments);
}

}  // namespace mm::cli
