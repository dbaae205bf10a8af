#include "server/upstream/source.h"

#include <fmt/format.h>

#include "common/version.h"
#include "config/origin_alias.h"
#include "server/policy/body_info.h"
#include "server/policy/client_fields.h"
#include "server/protocols/adapters.h"
#include "server/protocols/redirects.h"
#include "server/upstream/upstream_metrics.h"

namespace mm {
namespace {

constexpr std::size_t max_redirects = 10;
constexpr std::size_t least_progress = 1024;
// A parent may hold its answer for 5 s to learn a length. Any longer, and jobs would time out on a
// parent that hangs.
constexpr Duration timeout_for_parent = 6s;
// Less than a new connection would cost.
constexpr Duration timeout_for_unread_body = 10ms;

Error cancelled() { return {Errc::broken_off, "the transfer was cancelled", "try again"}; }

// A link that has expired may give a page with any status. After a redirect that has announced the
// file's hash, that hash is checked.
bool is_same_file(const UpstreamHead& earlier, const UpstreamHead& head) {
  const auto is_same = [&](std::string_view name) {
    return earlier.headers.get(name) == head.headers.get(name);
  };
  return head.status / 100 == 2 &&
         (is_redirect(earlier) ||
          (is_same("ETag") && is_same("Last-Modified") && is_same("Content-Type")));
}

Result<Url> redirect_target(const Url& from, const UpstreamHead& head, std::size_t hops) {
  if (hops >= max_redirects) {
    return Error{Errc::protocol,
                 fmt::format("{} redirects more than {} times", from.authority(), max_redirects),
                 "check the URL"};
  }
  Result<Url> target = from.resolve(head.headers.get("Location"));
  if (target) return target;
  return Error{
      Errc::protocol,
      fmt::format("{} redirects to something that is not an http or https URL", from.authority()),
      "check the URL"};
}

}  // namespace

UpstreamResponse Fetch::prepare(const Source& source, Method method, const Headers& fields) {
  message_.reset();
  source_ = &source;
  request_ = {.method = method == Method::head ? "HEAD" : "GET", .headers = fields};
  request_.headers.add(source.forwarded);
  // A parent knows a child by its User-Agent.
  if (source.is_cache_tier() && source.forwarded.has("User-Agent"))
    request_.headers.add(client_agent_field, source.forwarded.get("User-Agent"));
  if (source.is_cache_tier() || !source.forwarded.has("User-Agent"))
    request_.headers.set("User-Agent", fmt::format("modelmirror/{}", version()));
  // As a plain field: libcurl's option would turn decoding on.
  request_.headers.set("Accept-Encoding", "identity");
  if (!request_.headers.has("Accept")) request_.headers.add("Accept", "*/*");
  // A parent's response is interpreted as that of the origin which it mirrors.
  return {.url = source.url,
          .asked = source.mirrored.value_or(source.url),
          .forwarded = source.forwarded};
}

Task<Result<UpstreamResponse>> Fetch::open(const Source& source, Method method,
                                           const Headers& fields, Until until) {
  UpstreamResponse start = prepare(source, method, fields);
  const bool has_shortcut =
      earlier_ && earlier_->source == source.name &&
      earlier_->response.forwarded == source.forwarded &&
      (is_redirect(earlier_->response.head) || !earlier_->response.redirects.empty());
  return has_shortcut ? ask_by_shortcut(std::move(start), until)
                      : ask_from_start(std::move(start), until);
}

Task<Result<UpstreamResponse>> Fetch::send(const Source& source, const Message& message) {
  UpstreamResponse start = prepare(source, Method::get, {});
  start.url = message.url;
  message_ = message;
  return ask(std::move(start), Until::end);
}

// A parent does the handshake itself.
Task<Result<UpstreamResponse>> Fetch::ask_from_start(UpstreamResponse start, Until until) {
  const Handshake* handshake =
      source_->is_cache_tier() ? nullptr : protocol_for(start.url).handshake(start.url);
  return handshake != nullptr ? ask_by_handshake(*handshake, std::move(start))
                              : ask(std::move(start), until);
}

Task<Result<UpstreamResponse>> Fetch::ask_by_shortcut(UpstreamResponse start, Until until) {
  UpstreamResponse shortcut = earlier_->response;
  if (!is_redirect(shortcut.head) || take_redirect(shortcut)) {
    Result<UpstreamResponse> answer = co_await ask(std::move(shortcut), Until::end);
    if (!answer || answer->head.status == 429 ||
        is_same_file(earlier_->response.head, answer->head))
      co_return answer;
  }
  co_return co_await ask_from_start(std::move(start), until);
}

Task<Result<UpstreamResponse>> Fetch::follow(UpstreamResponse redirect) {
  const Result<void> taken = take_redirect(redirect);
  if (!taken) co_return taken.error();
  co_return co_await ask(std::move(redirect), Until::end);
}

Outgoing Fetch::request_to(const UpstreamResponse& answer) const {
  const UpstreamSettings& settings = upstream_config_.settings;
  Outgoing request = request_;
  request.url = real_url(answer.url, settings);
  request.cookies = answer.cookies;
  if (request.url.origin() == real_url(source_->url, settings).origin()) {
    request.is_clients_own = source_->is_clients_own;
    request.headers.add(source_->credentials);
    request.is_for_parent = source_->is_cache_tier();
    if (source_->is_bucket()) request.signing = source_->signing();
  }
  if (!message_ || request.url.origin() != real_url(message_->url, settings).origin())
    return request;
  for (const Header& field : message_->fields) {
    if (field.name != "Accept" || !source_->forwarded.has("Accept"))
      request.headers.set(field.name, field.value);
  }
  if (message_->body.empty()) return request;
  request.method = "POST";
  request.has_body = true;
  request.body_size = message_->body.size();
  return request;
}

Task<Result<UpstreamResponse>> Fetch::ask(UpstreamResponse answer, Until until) {
  const Executor executor = co_await this_executor();
  const UpstreamSettings& settings = upstream_config_.settings;
  const Duration timeout = source_->is_cache_tier()
                               ? std::min(settings.stall_timeout, timeout_for_parent)
                               : settings.stall_timeout;
  while (!cancelled_) {
    const Outgoing request = request_to(answer);
    Exchange& exchange = exchange_.emplace(executor, upstream_config_, request);
    if (request.has_body) co_await exchange.write_all(message_->body, timeout);
    const bool is_raced = is_patient_ && !request.has_body;
    if (is_raced) co_await await_slow_head(request, timeout);
    const Duration patience = is_patient_ ? timeout + settings.retry_window : timeout;
    Result<UpstreamHead> head = co_await exchange.head(is_raced ? 0ms : patience);
    if (!head) co_return head.error();
    answer.head = std::move(*head);
    if (const Result<void> allowed = check_reported_redirects(answer.head); !allowed)
      co_return allowed.error();
    if (answer.head.headers.has("Set-Cookie")) answer.cookies = exchange.cookies();
    if (answer.head.status >= 300) co_await exchange.await_end(timeout_for_unread_body);
    if (!is_redirect(answer.head) || (until == Until::announced && announced_by(answer, "")))
      co_return answer;
    const Result<void> taken = take_redirect(answer);
    if (!taken) co_return taken.error();
  }
  co_return cancelled();
}

// A host that is thinking looks like a request that was lost. So the first request stays open while
// others are tried beside it, and the first to be answered is used.
Task<> Fetch::await_slow_head(const Outgoing& request, Duration timeout) {
  const Executor executor = co_await this_executor();
  Instant next_try = now() + timeout;
  const Instant deadline = next_try + upstream_config_.settings.retry_window;
  co_await exchange_->await_head(next_try);
  std::optional<Exchange> other;
  while (!exchange_->is_answered() && now() < deadline) {
    if (other && other->is_answered()) {
      *exchange_ = std::move(*other);
      break;
    }
    if (now() >= next_try) {
      other.emplace(executor, upstream_config_, request);
      next_try = now() + timeout;
    }
    co_await exchange_->await_head(now() + 10ms);
  }
}

// Only a parent is believed about the redirects that it has followed.
Result<void> Fetch::check_reported_redirects(UpstreamHead& head) const {
  if (!source_->is_cache_tier()) head.headers.remove(redirect_field);
  if (!upstream_config_.check_redirect) return {};
  for (const Url& target : redirects_in(head.headers))
    MM_TRY(upstream_config_.check_redirect(target));
  return {};
}

Result<void> Fetch::take_redirect(UpstreamResponse& answer) const {
  const UpstreamSettings& settings = upstream_config_.settings;
  Result<Url> target =
      redirect_target(real_url(answer.url, settings), answer.head, answer.redirects.size());
  if (!target) return target.error();
  answer.url = known_url(std::move(*target), settings);
  if (upstream_config_.check_redirect) MM_TRY(upstream_config_.check_redirect(answer.url));
  answer.targets.push_back(answer.url);
  answer.redirects.push_back(std::move(answer.head.headers));
  return {};
}

Task<Result<std::string_view>> Fetch::read() {
  if (cancelled_ || !exchange_) co_return cancelled();
  const Duration timeout = upstream_config_.settings.stall_timeout;
  const Instant began = now();
  Result<std::string_view> piece = co_await exchange_->read(timeout);
  if (!piece || piece->empty()) co_return piece;
  waited_ += now() - began;
  gained_ += piece->size();
  if (gained_ >= least_progress) {
    waited_ = {};
    gained_ = 0;
  }
  trickled_ = waited_ > timeout;
  if (!trickled_) co_return piece;
  upstream_metrics::failure(source_->url, Errc::timeout);
  co_return Error{
      Errc::timeout,
      fmt::format("upstream sent only {} bytes in {}", gained_, format_duration(timeout)),
      "try again, or raise --stall-timeout"};
}

Task<Result<std::string>> Fetch::read_up_to(std::size_t limit) {
  std::string body;
  while (body.size() <= limit) {
    const Result<std::string_view> piece = co_await read();
    if (!piece) co_return piece.error();
    if (piece->empty()) break;
    body += *piece;
  }
  co_return body;
}

void Fetch::cancel() {
  cancelled_ = true;
  if (exchange_) exchange_->cancel();
}

}  // namespace mm
