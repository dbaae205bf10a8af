#include "server/routes/pass_through.h"

#include "common/text.h"
#include "config/origin_alias.h"
#include "config/recording.h"
#include "server/routes/admission.h"

namespace mm {
namespace {

// Nothing can be resumed here, and an API may think for minutes, so this waits far longer than
// a fill does.
constexpr int stall_timeouts = 20;

Outgoing outgoing(const Request& request, const Url& url) {
  Outgoing sent{.method = request.method,
                .url = url,
                .headers = request.headers.end_to_end(),
                .body_size = parse_number(request.headers.get("Content-Length"))};
  sent.has_body = request.has_body || (sent.body_size && !request.only_reads());
  for (const std::string_view name : {"Host", "Content-Length", "Expect", "Proxy-Authorization"}) {
    sent.headers.remove(name);
  }
  sent.headers.remove(job_field);
  return sent;
}

std::string fields_for_client(const Headers& answer, EntryPoint entry_point) {
  Headers fields = answer.end_to_end();
  fields.remove("Content-Length");
  fields.remove("Date");
  fields.remove("Alt-Svc");  // It would let the client bypass the proxy.
  if (entry_point == EntryPoint::mirror_url) {
    // The response comes from our own origin, which the admin API shares.
    for (const std::string_view name :
         {"Set-Cookie", "Strict-Transport-Security", "Clear-Site-Data"}) {
      fields.remove(name);
    }
    fields.add("Content-Security-Policy", "sandbox");
    fields.set("X-Content-Type-Options", "nosniff");
  }
  return fields.wire();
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

Task<Result<void>> pass_through(RequestContext& context, const Url& url, EntryPoint entry_point,
                                const UpstreamConfig& upstream_config) {
  const Duration timeout = stall_timeouts * upstream_config.settings.stall_timeout;
  Outgoing request = outgoing(context.request, real_url(url, upstream_config.settings));
  request.caller = "client " + context.request.peer.remote.address.str() + " " + context.job;
  context.outcome = Outcome::passed;
  Exchange exchange(co_await this_executor(), upstream_config, request);
  if (request.has_body) {
    const Result<void> sent = co_await upload(context.client, exchange, timeout);
    if (!sent) co_return sent;
  }

  const Result<UpstreamHead> head = co_await exchange.head(timeout);
  if (!head) co_return head.error();
  const Result<std::optional<std::uint64_t>> length = body_length(head->headers);
  if (!length) co_return length.error();
  context.is_binary = is_binary_answer(head->headers);
  const std::string fields = fields_for_client(head->headers, entry_point);
  context.client.begin(
      {.status = head->status, .reason = head->reason, .fields = fields, .length = *length});
  co_return co_await download(exchange, context.client, timeout);
}

}  // namespace mm
