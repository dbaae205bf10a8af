// The part of Fetch that gets a token, a link or an endpoint before the download.

#include "common/text.h"
#include "common/units.h"
#include "server/protocols/adapters.h"
#include "server/upstream/source.h"

namespace mm {
namespace {

constexpr std::size_t max_grant_size = 1 * mib;

// Whether a new grant may help. A signed link that has expired gives any of these.
bool may_lack_grant(int status, bool has_grant) {
  return status == 401 || (has_grant && (status == 400 || status == 403));
}

// A registry chooses its token service, which gets a login only from the registry that it is for.
Source source_for_grant(const Source& source, const Message& request,
                        const UpstreamResponse* refusal) {
  const bool is_login_asked = refusal != nullptr && refusal->url.origin() == source.url.origin() &&
                              istarts_with(source.credentials.get("Authorization"), "Basic ");
  Source service{.url = request.url, .is_clients_own = source.is_clients_own};
  if (is_login_asked)
    service.credentials.add("Authorization", source.credentials.get("Authorization"));
  if (request.url.origin() == source.url.origin()) service.credentials = source.credentials;
  return service;
}

// Not every registry gives an ETag, but the digest does as well.
void use_digest_as_etag(Headers& fields) {
  if (!fields.has("ETag") && fields.has("Docker-Content-Digest"))
    fields.add("ETag", '"' + std::string(fields.get("Docker-Content-Digest")) + '"');
}

}  // namespace

Task<Result<UpstreamResponse>> Fetch::ask_by_handshake(const Handshake& handshake,
                                                       UpstreamResponse start) {
  const Url& url = source_->url;
  const std::string scope = handshake.scope_of(url);
  const std::optional<Grant> known = upstream_config_.grants->find(scope, source_->credentials);
  std::optional<UpstreamResponse> refused;
  if (known || !handshake.request_for(url, nullptr)) {
    Result<UpstreamResponse> answer = co_await ask_with(handshake, known, start);
    if (!answer || !may_lack_grant(answer->head.status, known.has_value())) co_return answer;
    refused = std::move(*answer);
  }
  const UpstreamResponse* refusal = refused ? &*refused : nullptr;
  const std::optional<Message> request = handshake.request_for(url, refusal);
  if (!request) co_return refused.value_or(start);

  const Source service = source_for_grant(*source_, *request, refusal);
  Fetch fetch(upstream_config_);
  Result<UpstreamResponse> answer = co_await fetch.send(service, *request);
  if (!answer) co_return answer;
  answer->asked = start.asked;
  const int status = answer->head.status;
  // The first refusal has the challenge that a client needs.
  if (status != 200)
    co_return (status == 401 || status == 403) ? refused.value_or(*answer) : *answer;
  const Result<std::string> body = co_await fetch.read_up_to(max_grant_size);
  const bool has_moved = refused && refused->url.path() == url.path();
  const Result<Grant> grant =
      body ? handshake.grant_in(has_moved ? refused->url : url, *answer, *body) : body.error();
  if (!grant) co_return grant.error();
  upstream_config_.grants->put(scope, source_->credentials, *grant);
  const std::optional<Grant> fresh = *grant;
  co_return co_await ask_with(handshake, fresh, std::move(start));
}

Task<Result<UpstreamResponse>> Fetch::ask_with(const Handshake& handshake,
                                               std::optional<Grant> grant, UpstreamResponse start) {
  start.url = message_.emplace(handshake.download(source_->url, grant ? &*grant : nullptr)).url;
  const std::string etag(request_.headers.get("If-None-Match"));
  if (handshake.revalidates_by_head() && !etag.empty() &&
      !protocol_for(start.asked).is_immutable(start.asked)) {
    const std::string method = std::exchange(request_.method, "HEAD");
    Result<UpstreamResponse> head = co_await ask(start, Until::end);
    request_.method = method;
    if (!head) co_return head;
    use_digest_as_etag(head->head.headers);
    if (head->head.status == 200 && head->head.headers.get("ETag") == etag) head->head.status = 304;
    if (head->head.status == 304 || head->head.status == 401) co_return head;
  }
  Result<UpstreamResponse> answer = co_await ask(std::move(start), Until::end);
  if (answer) use_digest_as_etag(answer->head.headers);
  co_return answer;
}

}  // namespace mm
