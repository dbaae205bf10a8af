#include "server/routes/replies/replay.h"

#include "config/reply_files.h"
#include "config/reply_mapping.h"
#include "server/http/messages.h"
#include "server/protocols/git/names.h"
#include "server/routes/driver/document.h"
#include "server/routes/replies/recorder.h"
#include "server/upstream/reply_fetch.h"

namespace mm {
namespace {

// The replies to any request for this URL.
Replies replies_at(const EffectiveMap& map, const Url& url) {
  Replies replies;
  for (const std::string_view method : {"GET", "POST"}) {
    for (const RecordedReply* reply : replies_to(map.file->replies, method, url))
      replies.emplace(reply->key.name(), *reply);
  }
  add_replies_at(map.file->mappings, url, replies);
  add_replies_at(*map.added, url, replies);
  return replies;
}

const RecordedReply* reply_for(const RoutedRequest& routed, const Replies& replies) {
  const Request& request = routed.context.request;
  const ReplyKey key =
      reply_key(request.method, routed.url, request.headers, routed.body.value_or(""));
  const RecordedReply* reply = find_reply(replies, key, routed.routing.mapping != nullptr);
  if (reply == nullptr) return nullptr;
  // A job may have gained a login since it was refused.
  const bool is_refusal = reply->status == 401 || reply->status == 403;
  const Routing& routing = routed.routing;
  const bool may_do_better = routing.mapping != nullptr || routing.snapshot != nullptr ||
                             routed.services.recorder != nullptr;
  return is_refusal && may_do_better ? nullptr : reply;
}

Task<Result<bool>> send_linked_file(const RoutedRequest& routed) {
  const Services& services = routed.services;
  const Mapping* mapping = routed.routing.mapping;
  if (services.settings.offline || (mapping != nullptr && !mapping->sources.empty()) ||
      routed.routing.disposition == Routing::Disposition::refuse)
    co_return false;
  const Target target = routed.target();
  const std::string everyone;
  const Result<CacheLookup::LookupResult> held =
      co_await services.mirror.cache().look_up(target, everyone);
  if (mapping != nullptr && held && held->has_copy()) co_return false;
  if ((services.recorder != nullptr && mapping == nullptr) ||
      reply_with_link(routed.map.file->replies, routed.url) == nullptr)
    co_return false;
  const Result<Url> link =
      co_await renew_link(services.upstream_config, routed.map.file->replies, routed.url);
  // A parent may still have a pinned file.
  if (!link)
    co_return mapping != nullptr&& services.settings.upstream.parent ? Result<bool>(false)
                                                                     : link.error();
  const Result<void> served = co_await routed.serve_link(*link);
  co_return served ? Result<bool>(true) : served.error();
}

// The requests that are recorded next may need the cookies, which only upstream can give.
Task<Headers> new_cookies(const RoutedRequest& routed, const ReplyKey& key) {
  const Services& services = routed.services;
  Outgoing request = request_for_reply(key, fields_for_upstream(routed.context.request),
                                       services.settings.upstream);
  request.is_clients_own = true;
  Headers cookies;
  const HeadFilter take_cookies = [&](const UpstreamHead& head) {
    for (const Header& field : head.headers) {
      if (iequals(field.name, "Set-Cookie")) cookies.add(field.name, field.value);
    }
    return false;
  };
  co_await fetch_document(services.upstream_config, request, key.body, take_cookies);
  if (services.recorder->possible_credentials(request.headers).empty())
    services.recorder->note_guest_cookies(cookies);
  co_return cookies;
}

Task<Result<std::string>> read_body_of(const Services& services, const RecordedReply& reply) {
  if (reply.has_body()) co_return co_await services.disk.run(body_of, reply);
  Mapping mapping = mapping_of(reply);
  mapping.is_scoped = services.settings.role == Role::job;
  const Target target = target_of(mapping, services.secrets);
  const Request anyone;
  Result<driver::StoredDocument> stored =
      co_await driver::read_document(services, anyone, target, driver::any_body());
  if (!stored)
    co_return Error{Errc::wrong_bytes, "the body of its reply is not stored",
                    "import the bundle that has it"};
  co_return std::move(stored->body);
}

}  // namespace

Task<Result<bool>> read_query(RoutedRequest& routed) {
  const Request& request = routed.context.request;
  if (routed.body) co_return true;
  const std::uint64_t size =
      parse_number(request.headers.get("Content-Length")).value_or(request.has_body ? open_end : 0);
  if (request.method != "POST" || size > max_query_size) co_return false;
  Result<std::string> body =
      co_await read_whole_body(request, routed.context.client, max_query_size);
  if (!body) co_return body.error();
  routed.body = std::move(*body);
  co_return true;
}

Task<Result<bool>> replay(RoutedRequest& routed) {
  RequestContext& context = routed.context;
  if (ban_on(*routed.map.file, routed.url) != nullptr) co_return false;
  // Only git's own route gives a repository's refs, since they may be private.
  if (git::Name::parse(routed.url).value_or(git::Name()).kind == git::Name::Kind::refs)
    co_return false;
  const Replies replies = replies_at(routed.map, routed.url);
  if (!context.request.only_reads()) {
    Result<bool> is_read = !replies_to(replies, "POST", routed.url).empty();
    if (*is_read) is_read = co_await read_query(routed);
    if (!is_read || !*is_read) co_return is_read;
  } else if (context.request.has_body) {
    co_return false;
  } else if (is_stable_link(routed.url)) {
    co_return co_await send_linked_file(routed);
  }
  const RecordedReply* reply = replies.empty() ? nullptr : reply_for(routed, replies);
  if (reply == nullptr) co_return false;

  context.is_listed = false;
  if (routed.services.job_log != nullptr) routed.services.job_log->note_reply(reply->key.name());
  Result<std::string> body = co_await read_body_of(routed.services, *reply);
  if (!body && routed.services.job_log != nullptr) {
    routed.services.job_log->note({.kind = Problem::Kind::wrong_bytes,
                                   .url = context.url,
                                   .cause = body.error().cause,
                                   .remedy = body.error().remedy,
                                   .is_final = true});
  }
  if (!body) co_return body.error();
  const Result<void> allowed = co_await routed.services.mirror.policy().check_body(
      context, routed.url, reply->headers, *body);
  if (!allowed) co_return allowed.error();
  Headers fields = reply->headers;
  if (reply->sets_cookies && routed.services.recorder != nullptr) {
    const Headers cookies = co_await new_cookies(routed, reply->key);
    fields.add(cookies);
  }
  context.outcome = Outcome::hit;
  Response response{.status = reply->status,
                    .headers = fields_for_client(fields, routed.url, routed.forwarding()),
                    .body = std::move(*body)};
  response.headers.add("Cache-Status", "modelmirror; hit; detail=reply");
  co_await send(context.client, response);
  co_return true;
}

Task<Result<std::optional<RecordedReply>>> locked_reply(const RoutedRequest& routed,
                                                        const Url& url) {
  Replies replies = replies_at(routed.map, url);
  const auto found = replies.find(ReplyKey{.url = url}.name());
  if (found == replies.end()) co_return std::nullopt;
  Result<RecordedReply> reply = co_await with_body(routed.services, found->second);
  if (!reply) co_return reply.error();
  co_return std::optional(std::move(*reply));
}

Task<Result<RecordedReply>> with_body(const Services& services, RecordedReply reply) {
  Result<std::string> body = co_await read_body_of(services, reply);
  if (!body) co_return body.error();
  reply.text = std::move(*body);
  co_return reply;
}

}  // namespace mm
