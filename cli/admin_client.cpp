#include "cli/admin_client.h"

#include <fmt/format.h>

#include "common/event_loop.h"
#include "common/json.h"
#include "common/text.h"
#include "config/fields.h"
#include "config/machine.h"
#include "server/store/data_folder.h"

namespace mm::cli {
namespace {

// An answer may wait for a whole download. TCP keep-alive notices a server that has gone.
constexpr Duration patience = 7 * 24h;

// The user has named the server, so no address is off limits.
Uplink direct_uplink() {
  return {.settings = {.allowed = {Cidr::parse("::/0").value(), Cidr::parse("0.0.0.0/0").value()},
                       .ca_file = environment_variable("SSL_CERT_FILE")},
          .via = "1.1 modelmirror-cli"};
}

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
    default: return Errc::upstream_failed;
  }
}

}  // namespace

Result<AdminClient> AdminClient::connect(const Arguments& arguments) {
  const Result<Settings> settings = arguments.load_settings();
  if (!settings) return settings.error();
  AdminClient client;
  client.uplink_ = direct_uplink();
  client.token_ = settings->admin_token;

  std::string named = arguments.one("--server");
  if (named.empty()) named = environment_variable("MODELMIRROR_SERVER");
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
  own.threads = 1;
  own.allowed_clients.clear();
  own.tls_cert.clear();
  Result<std::unique_ptr<Server>> started = Server::start(own, {.does_upkeep = false});
  if (started) {
    stand_in_ = std::move(*started);
    server_ = stand_in_->url();
    return {};
  }
  server_ = first_line(Server::url_file(settings.data_dir));
  if (started.error().code == Errc::conflict && Url::parse(server_)) return {};
  return started.error();
}

Result<Json> AdminClient::call(std::string_view method, std::string_view route,
                               const Json& body) const {
  const Result<Url> url = Url::parse(fmt::format("{}/api/v1{}", server_, route));
  if (!url) return url.error();
  const std::string text = body.is_null() ? "" : dump_json(body);
  return run_here(exchange(
      {.method = std::string(method),
       .url = *url,
       .headers = {{"Authorization", "Bearer " + token_}, {"Content-Type", "application/json"}},
       .has_body = !text.empty(),
       .body_size = text.size()},
      text));
}

Result<void> AdminClient::download(std::string_view route, const Sink& sink) const {
  const Result<Url> url = Url::parse(fmt::format("{}/api/v1{}", server_, route));
  if (!url) return url.error();
  const Outgoing request{.url = *url, .headers = {{"Authorization", "Bearer " + token_}}};
  MM_TRY(run_here(exchange(request, "", sink)));
  return {};
}

Task<Result<Json>> AdminClient::exchange(Outgoing request, std::string body, Sink sink) const {
  Exchange exchange(co_await this_executor(), uplink_, request);
  if (request.has_body) {
    co_await exchange.write(body, patience);
    co_await exchange.write("", patience);
  }
  const Result<AnswerHead> head = co_await exchange.head(patience);
  if (!head) co_return unreachable(head.error());
  const bool is_download = sink && head->status == 200;
  std::string text;
  for (bool has_more = true; has_more;) {
    const Result<std::string_view> piece = co_await exchange.read(patience);
    if (!piece) co_return unreachable(piece.error());
    if (!is_download) {
      text += *piece;
    } else if (const Result<void> taken = sink(*piece); !taken) {
      co_return taken.error();
    }
    has_more = !piece->empty();
  }

  if (head->status == 204 || is_download) co_return Json();
  Json answer = Json::parse(text, nullptr, false);
  if (answer.is_object() && head->status / 100 == 2) co_return std::move(answer);
  if (answer.is_object() && answer["detail"].is_string()) {
    co_return Error{code_for(head->status), answer["detail"].get<std::string>()};
  }
  co_return unreachable(
      {Errc::protocol, fmt::format("it answered {} {}", head->status, head->reason)});
}

Error AdminClient::unreachable(const Error& error) const {
  return {Errc::unreachable, fmt::format("no modelmirror answers at {} ({})", server_, error.cause),
          "start it, or correct --server or MODELMIRROR_SERVER"};
}

}  // namespace mm::cli
