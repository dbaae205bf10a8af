#include "server/upstream/source.h"

#include <fmt/format.h>

#include "common/version.h"

namespace mm {
namespace {

constexpr std::size_t max_redirects = 10;
constexpr std::size_t least_progress = 1024;

Error cancelled() { return {Errc::broken_off, "the transfer was cancelled", "try again"}; }

Result<Url> redirect_target(const Url& from, const AnswerHead& head, std::size_t hops) {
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

Task<Result<Answer>> Fetch::open(const Source& source, Method method, const Headers& fields) {
  Headers headers = fields;
  const Executor executor = co_await this_executor();
  headers.set("User-Agent", fmt::format("modelmirror/{}", version()));
  // As a plain field: libcurl's option would turn decoding on.
  headers.set("Accept-Encoding", "identity");
  if (!headers.has("Accept")) headers.add("Accept", "*/*");

  Answer answer{.url = source.url};
  while (!cancelled_) {
    Outgoing request{
        .method = method == Method::head ? "HEAD" : "GET", .url = answer.url, .headers = headers};
    if (answer.url.origin() == source.url.origin()) request.headers.add(source.credentials);
    Exchange& exchange = exchange_.emplace(executor, uplink_, request);
    Result<AnswerHead> head = co_await exchange.head(uplink_.settings.stall_timeout);
    if (!head) co_return head.error();
    if (!is_redirect(*head)) {
      answer.head = std::move(*head);
      co_return answer;
    }
    Result<Url> target = redirect_target(answer.url, *head, answer.redirects.size());
    if (!target) co_return target.error();
    answer.url = std::move(*target);
    answer.redirects.push_back(std::move(head->headers));
    co_await discard_body();
  }
  co_return cancelled();
}

// A connection can be used again only if its answer was read to the end.
Task<> Fetch::discard_body() {
  for (int pieces = 0; pieces < 3 && exchange_; ++pieces) {
    const Result<std::string_view> piece = co_await exchange_->read(50ms);
    if (!piece || piece->empty()) break;
  }
}

Task<Result<std::string_view>> Fetch::read() {
  if (cancelled_ || !exchange_) co_return cancelled();
  const Duration patience = uplink_.settings.stall_timeout;
  const Instant began = now();
  Result<std::string_view> piece = co_await exchange_->read(patience);
  if (!piece || piece->empty()) co_return piece;
  waited_ += now() - began;
  gained_ += piece->size();
  if (gained_ >= least_progress) {
    waited_ = {};
    gained_ = 0;
  }
  trickled_ = waited_ > patience;
  if (!trickled_) co_return piece;
  co_return Error{
      Errc::timeout,
      fmt::format("upstream sent only {} bytes in {}", gained_, format_duration(patience)),
      "try again, or raise --stall-timeout"};
}

void Fetch::cancel() {
  cancelled_ = true;
  if (exchange_) exchange_->cancel();
}

}  // namespace mm
