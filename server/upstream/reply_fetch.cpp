#include "server/upstream/reply_fetch.h"

#include <fmt/format.h>

#include "common/version.h"
#include "config/origin_alias.h"
#include "server/policy/credentials.h"
#include "server/policy/upstream_errors.h"
#include "server/protocols/adapters.h"
#include "server/upstream/source.h"

namespace mm {
namespace {

// The reply that a lock makes of the file at this URL.
Task<Result<Capture>> fetch_as_file(const UpstreamConfig& upstream_config, const ReplyKey& key) {
  const Source source{.url = key.url,
                      .credentials = own_credentials(key.url, upstream_config.settings)};
  const Headers no_fields;
  Fetch fetch(upstream_config);
  const Result<UpstreamResponse> answer = co_await fetch.open(source, Method::get, no_fields);
  if (!answer) co_return answer.error();
  if (answer->head.status == 404) co_return capture(key, {404});
  if (answer->head.status != 200) co_return failure_of(*answer);
  Result<std::string> body = co_await fetch.read_up_to(max_reply_size);
  if (!body) co_return body.error();
  co_return capture_file(key.url, protocol_for(key.url).kept_headers(key.url, *answer),
                         std::move(*body));
}

}  // namespace

Outgoing request_for_reply(const ReplyKey& key, Headers fields, const UpstreamSettings& settings) {
  for (const std::string_view name : {"Range", "If-Range", "If-None-Match", "If-Modified-Since"})
    fields.remove(name);
  fields.set("Accept-Encoding", "identity");
  if (!fields.has("Accept")) fields.add("Accept", key.accept.empty() ? "*/*" : key.accept);
  if (!fields.has("User-Agent")) fields.add("User-Agent", fmt::format("modelmirror/{}", version()));
  if (!key.body_type.empty()) fields.set("Content-Type", key.body_type);
  return {.method = key.method,
          .url = real_url(key.url, settings),
          .headers = std::move(fields),
          .has_body = key.method == "POST",
          .body_size = key.body.size(),
          .caller = "replies"};
}

Task<Result<std::optional<Document>>> fetch_document(const UpstreamConfig& upstream_config,
                                                     const Outgoing& request, std::string_view body,
                                                     const HeadFilter& is_wanted) {
  const Duration timeout = timeout_for_call(upstream_config.settings);
  Exchange exchange(co_await this_executor(), upstream_config, request);
  if (request.has_body) co_await exchange.write_all(body, timeout);
  const Result<UpstreamHead> head = co_await exchange.head(timeout);
  if (!head) co_return head.error();
  const Result<std::optional<std::uint64_t>> length = body_length(head->headers);
  if (!length) co_return length.error();
  if (!is_wanted(*head) || *length > max_reply_size) co_return std::nullopt;

  Document document{head->status, head->headers.end_to_end()};
  while (document.body.size() <= max_reply_size) {
    const Result<std::string_view> piece = co_await exchange.read(timeout);
    if (!piece) co_return piece.error();
    if (piece->empty()) co_return std::optional(std::move(document));
    document.body += *piece;
  }
  co_return std::nullopt;
}

Task<Result<Capture>> fetch_reply(const UpstreamConfig& upstream_config, const ReplyKey& key) {
  if (protocol_for(key.url).handshake(key.url) != nullptr)
    co_return co_await fetch_as_file(upstream_config, key);
  const Outgoing request = request_for_reply(key, {}, upstream_config.settings);
  const HeadFilter unless_endless = [&](const UpstreamHead& head) {
    return response_kind(key, head) != ResponseKind::stream;
  };
  const Result<std::optional<Document>> document =
      co_await fetch_document(upstream_config, request, key.body, unless_endless);
  if (!document) co_return document.error();
  if (!*document)
    co_return Error{Errc::protocol, "its response is over " + format_size(max_reply_size),
                    "remove it, and record it again"};
  const UpstreamResponse answer{.url = key.url, .head = {.status = (*document)->status}};
  if (is_passing_failure(answer.head.status)) co_return failure_of(answer);
  co_return capture(key, **document);
}

Task<Result<Url>> renew_link(const UpstreamConfig& upstream_config, const Replies& replies,
                             const Url& link) {
  const Error lost{Errc::upstream_failed,
                   "upstream no longer gives a link to " + without_query(link),
                   "give its mapping a source, or import a bundle that has the file"};
  const RecordedReply* reply = reply_with_link(replies, link);
  if (reply == nullptr) co_return lost;
  const Result<Capture> current = co_await fetch_reply(upstream_config, reply->key);
  if (!current) co_return current.error();
  const auto found = current->links.find(link.str());
  co_return found == current->links.end() ? Result<Url>(lost) : found->second;
}

}  // namespace mm
