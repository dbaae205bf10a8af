// The part of MissHandler that answers from a running fill.

#include "server/mirror/serve/head_request.h"
#include "server/mirror/serve/in_flight_reader.h"
#include "server/mirror/serve/keep_alive.h"
#include "server/mirror/serve/miss_handler.h"
#include "server/mirror/serve/reply.h"
#include "server/policy/credentials.h"
#include "server/policy/variance.h"

namespace mm {
namespace {

// A login page, or a limit on anonymous requests, is a refusal too.
bool is_refused_anonymously(const Fill::State& state) {
  if (state.is_page || (state.failed_attempt && state.failed_attempt->code == Errc::rate_limited))
    return true;
  return state.outcome && state.outcome->has_error() &&
         may_need_credentials(state.outcome->error());
}

bool is_worth_following(const InFlightBody::Progress& progress) {
  return progress.prefix == progress.size || now() < progress.last_arrival + 1s;
}

// Another process may take long over a file, and the client must hear something meanwhile.
std::optional<ExpectedHead> likely_head(const Request& request, const FillSpec& spec) {
  return expected_head(request, select(request.headers, {.size = spec.size}), spec.size);
}

}  // namespace

// Empty if the body has failed before any of it was sent.
Task<std::optional<Result<MissHandler::Step>>> MissHandler::send_if_fit(InFlightBody& body,
                                                                        const FillSpec& spec) {
  const Headers& kept = body.description().headers;
  if (varies_on(kept, withheld(spec))) co_return Result<Step>(Step::needs_credentials);
  if (switch_variant(kept)) co_return Result<Step>(Step::retry_lookup);
  const Result<bool> sent = co_await read(body, spec);
  if (!sent) co_return Result<Step>(sent.error());
  if (*sent) co_return Result<Step>(Step::answered);
  co_return std::nullopt;
}

// A page's links depend on its own URL. A login on another host, and a signature, are the client's.
bool MissHandler::needs_client(const Fill::State& state) const {
  if (!target_.may_pass || !state.response) return false;
  const UpstreamResponse& answer = state.response->response;
  if (state.is_page) return !answer.redirects.empty();
  if (!state.failed_attempt) return false;
  const int status = answer.head.status;
  return (status == 401 && answer.url.origin() != answer.asked.origin()) ||
         (status >= 300 && status < 500 && is_signed_request(context_.request.headers));
}

Task<Result<MissHandler::Step>> MissHandler::ask_fill_for_head(
    FillSpec spec, const CacheLookup::LookupResult& held) {
  spec.demand = Demand::head;
  spec.unwanted_limit = mib;
  const Result<FillRegistry::Joined> joined = cache_.join_or_start(spec, held, false);
  if (!joined || !joined->fill) co_return Step::retry_lookup;
  Fill& fill = *joined->fill;
  const Headers left_out = withheld(spec);
  const Result<bool> answered =
      co_await head_from_fill(context_, fill, dependencies_.fills, left_out);
  if (!answered) co_return answered.error();
  if (*answered) co_return Step::answered;
  dependencies_.fills.heads().note_get(spec, now());
  fill.raise_demand(Demand::body);
  context_.outcome = Outcome::miss;
  co_return co_await follow(fill);
}

// Follows a fill that was running already, and may be about to end.
Task<Result<MissHandler::Step>> MissHandler::follow_late(Fill& fill, bool force) {
  const std::shared_ptr<InFlightBody> in_flight = fill.state().in_flight;
  const InFlightBody::Verdict verdict =
      in_flight ? in_flight->progress().verdict : InFlightBody::Verdict::pending;
  // A file that has passed its checks is as good as stored.
  if (verdict == InFlightBody::Verdict::passed) context_.outcome = Outcome::hit;
  Result<Step> step = co_await follow(fill);
  // The job may reach addresses that a fill which it has not started may not.
  if (!step && step.error().code == Errc::address_refused && !force) co_return Step::retry_lookup;
  // A client that retries at once may have found the fill that has just aborted it.
  if (!step && !is_about_request(step.error()) && verdict == InFlightBody::Verdict::failed &&
      !force && context_.client.status() == 0) {
    co_return Step::retry_lookup;
  }
  co_return step;
}

// Upstream does not count as silent while another process is fetching the new version.
Task<Fill::State> MissHandler::wait_for_upstream(Fill& fill) {
  Fill::State state = co_await fill.wait(fill.began() + target_.timeout);
  if (!state.is_waiting) co_return state;
  const std::optional<ExpectedHead> expected = likely_head(context_.request, fill.spec());
  bool is_there = true;
  for (auto seen = fill.changes().epoch(); is_there && fill.state().is_waiting;
       seen = fill.changes().epoch())
    is_there = co_await wait_alive(context_, fill.changes(), seen, Instant::max(), expected);
  co_return co_await fill.wait(now() + target_.timeout);
}

Task<Result<MissHandler::Step>> MissHandler::revalidate(Fill& fill,
                                                        const CacheLookup::LookupResult& stale) {
  const Fill::State state = co_await wait_for_upstream(fill);
  if (state.outcome && state.outcome->has_value()) {
    confirmed_as_ = state.in_flight ? context_.outcome : Outcome::revalidated;
    co_return Step::retry_lookup;
  }
  if (state.outcome && withdraws_access(fill.spec(), state.outcome->error())) {
    co_return state.outcome->error();
  }
  // Prefer the new version to the stale copy if it is still arriving, or failed only for lack of
  // space.
  if (state.outcome && state.outcome->error().code == Errc::no_space && !target_.is_frozen()) {
    const Result<Step> relayed = co_await relay(fill.spec());
    if (relayed || context_.client.status() != 0 || is_about_request(relayed.error()))
      co_return relayed;
  } else if (!state.outcome && state.in_flight && !target_.is_frozen() &&
             is_worth_following(state.in_flight->progress())) {
    const std::optional<Result<Step>> step = co_await send_if_fit(*state.in_flight, fill.spec());
    if (step) co_return *step;
  }
  co_return co_await send_copy(stale, Outcome::stale);
}

Task<Result<MissHandler::Step>> MissHandler::follow(Fill& fill) {
  std::shared_ptr<InFlightBody> tried;
  while (true) {
    const AsyncEvent::Epoch seen = fill.changes().epoch();
    const Fill::State state = fill.state();
    if (could_use_credentials(fill.spec()) && is_refused_anonymously(state)) {
      co_return Step::needs_credentials;
    }
    if (needs_client(state))
      co_return Error{Errc::needs_client, "upstream must be asked by the client"};
    if (state.in_flight != tried) {
      tried = state.in_flight;
      const std::optional<Result<Step>> step = co_await send_if_fit(*tried, fill.spec());
      if (step) co_return *step;
    } else if (!state.outcome) {
      const std::optional<ExpectedHead> expected =
          state.is_waiting ? likely_head(context_.request, fill.spec()) : std::nullopt;
      const bool is_there =
          co_await wait_alive(context_, fill.changes(), seen, Instant::max(), expected);
      if (!is_there) co_return Step::answered;
    } else if (state.outcome->has_error()) {
      co_return co_await recover(fill.spec(), state.outcome->error());
    } else {
      confirmed_as_ = stale_hash_ && !state.in_flight ? Outcome::revalidated : context_.outcome;
      co_return Step::retry_lookup;
    }
  }
}

Task<Result<bool>> MissHandler::read(InFlightBody& in_flight, const FillSpec& spec) {
  InFlightReader reader(context_, in_flight, spec.visibility, settings_.verify_first);
  Result<bool> sent = co_await reader.send();
  if (sent || context_.client.status() == 0 || !is_out_of_space(sent.error().code)) co_return sent;

  Result<void> rest =
      Error{Errc::no_space, "room ran out in the middle of this range", "ask again"};
  const RelayContext task = relay_context(spec);
  if (context_.client.status() == 200) rest = co_await relay_rest(task, spec, in_flight);
  if (!rest) co_return rest.error();
  co_return true;
}

RelayContext MissHandler::relay_context(const FillSpec& spec) const {
  return {context_,
          cache_,
          dependencies_.fills,
          dependencies_.disk,
          dependencies_.upstream_config,
          settings_.verify_first,
          withheld(spec)};
}

Task<Result<MissHandler::Step>> MissHandler::relay(const FillSpec& spec) {
  const RelayContext task = relay_context(spec);
  const Result<bool> sent = co_await mm::relay(task, spec);
  if (!sent) co_return sent.error();
  co_return *sent ? Step::answered : Step::needs_credentials;
}

Task<Result<MissHandler::Step>> MissHandler::recover(const FillSpec& spec, const Error& error) {
  // Another node has claimed the URL with another hash. The next lookup uses that hash.
  if (error.code == Errc::conflict) co_return Step::retry_lookup;
  if (!is_out_of_space(error.code)) co_return cache_.explained(spec, error);
  co_return co_await relay(spec);
}

}  // namespace mm
