#include "server/routes/pass_through.h"

#include <fmt/format.h>
#include "common/text.h"
#include "config/origin_alias.h"
#include "config/recording.h"
#include "server/policy/client_fields.h"
#include "server/routes/admission.h"
#include "server/upstream/reply_fetch.h"

namespace mm {
namespace {

// A link to another origin stays as it is. Through the mirror's own origin, the client would send
// its credentials there too.
std::string link_through(std::string_view prefix, const Url& url, std::string_view link) {
  const Result<Url> target = url.resolve(link);
  if (!target || target->origin() != url.origin()) return std::string(link);
  const std::string& spelling = target->spelling();
  return std::string(prefix) + spelling.substr(spelling.find('/', target->scheme().size() + 3));
}

std::string links_through(std::string_view prefix, const Url& url, std::string_view field) {
  std::string links;
  for (std::size_t start = field.find('<'); field.find('>', start) != npos;
       start = field.find('<')) {
    const std::size_t end = field.find('>', start);
    links.append(field.substr(0, start + 1)) +=
        link_through(prefix, url, field.substr(start + 1, end - start - 1));
    field.remove_prefix(end);
  }
  return links.append(field);
}

Task<Result<void>> upload(Responder& client, Exchange& exchange, Duration timeout) {
  while (true) {
    const Result<std::string_view> piece = co_await client.read_body();
    if (!piece) co_return piece.error();
    const bool wants_more = co_await exchange.write(*piece, timeout);
    if (!wants_more || piece->empty()) co_return Result<void>();
  }
}

Task<Result<void>> download(Exchange& exchange, Responder& client, Duration timeout) {
  bool is_connected = co_await client.flush();
  while (is_connected) {
    const Result<std::string_view> piece = co_await exchange.read(timeout);
    if (!piece) co_return piece.error();
    if (piece->empty()) {
      co_await client.finish("");
      break;
    }
    is_connected = co_await client.write(*piece);
  }
  co_return Result<void>();
}

}  // namespace

Headers fields_for_upstream(const Request& request) {
  Headers fields = request.headers.end_to_end();
  for (const std::string_view name : {"Host", "Content-Length", "Expect"}) fields.remove(name);
  fields.remove(job_field);
  fields.remove(client_agent_field);
  if (!forwarded_fields(fields).has("Referer")) fields.remove("Referer");
  return fields;
}

Headers with_links_through(std::string_view prefix, const Url& url, const Headers& fields) {
  if (prefix.empty()) return fields;
  Headers led;
  for (const auto& [name, value] : fields) {
    if (iequals(name, "Location")) {
      led.add(name, link_through(prefix, url, value));
    } else {
      led.add(name, iequals(name, "Link") ? links_through(prefix, url, value) : value);
    }
  }
  return led;
}

Headers fields_for_client(const Headers& answer, const Url& url, const Forwarding& forwarding) {
  Headers fields = answer.end_to_end();
  fields.remove("Content-Length");
  fields.remove("Date");
  fields.remove("Alt-Svc");  // It would let the client bypass the proxy.
  if (forwarding.entry_point == EntryPoint::proxy) return fields;
  // The response comes from our own origin, which the admin API shares.
  for (const std::string_view name : {"Set-Cookie", "Strict-Transport-Security", "Clear-Site-Data"})
    fields.remove(name);
  fields.add("Content-Security-Policy", "sandbox");
  fields.set("X-Content-Type-Options", "nosniff");
  return with_links_through(forwarding.prefix, url, fields);
}

Task<Result<void>> pass_through(RequestContext& context, const Url& url,
                                const Forwarding& forwarding,
                                const UpstreamConfig& upstream_config) {
  const Duration timeout = timeout_for_call(upstream_config.settings);
  const Outgoing request = request_to_pass(context, url, upstream_config.settings);
  context.outcome = Outcome::passed;
  Exchange exchange(co_await this_executor(), upstream_config, request);
  if (request.has_body && forwarding.body) {
    co_await exchange.write_all(*forwarding.body, timeout);
  } else if (request.has_body) {
    const Result<void> sent = co_await upload(context.client, exchange, timeout);
    if (!sent) co_return sent;
  }

  const Result<UpstreamHead> head = co_await exchange.head(timeout);
  if (!head) co_return head.error();
  context.is_binary = is_binary_answer(head->headers);
  if (forwarding.on_success && head->status < 400) co_await forwarding.on_success();
  const Headers fields = fields_for_client(head->headers, url, forwarding);
  co_return co_await pass_response(context, exchange, *head, fields, timeout);
}

Outgoing request_to_pass(const RequestContext& context, const Url& url,
                         const UpstreamSettings& settings) {
  const Request& request = context.request;
  Outgoing sent{.method = request.method,
                .url = real_url(url, settings),
                .headers = fields_for_upstream(request),
                .body_size = parse_number(request.headers.get("Content-Length")),
                .caller = "client " + request.peer.remote.address.str() + " " + context.job,
                .is_clients_own = true};
  sent.has_body = request.has_body || (sent.body_size && !request.only_reads());
  return sent;
}

Task<Result<void>> pass_response(RequestContext& context, Exchange& exchange,
                                 const UpstreamHead& head, const Headers& fields,
                                 Duration timeout) {
  const Result<std::optional<std::uint64_t>> length = body_length(head.headers);
  if (!length) co_return length.error();
  const std::string wire = fields.wire();
  context.client.begin(
      {.status = head.status, .reason = head.reason, .fields = wire, .length = *length});
  co_return co_await download(exchange, context.client, timeout);
}

}  // namespace mm
