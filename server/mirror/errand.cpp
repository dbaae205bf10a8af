#include "server/mirror/errand.h"

#include "server/mirror/draft_reader.h"
#include "server/mirror/probe.h"
#include "server/mirror/reply.h"
#include "server/policy/credentials.h"

namespace mm {
namespace {

// A login page, or a limit on anonymous requests, is a refusal too.
bool is_for_want_of_credentials(const Fill::State& state) {
  if (state.is_page || (state.setback && state.setback->code == Errc::rate_limited)) return true;
  return state.outcome && state.outcome->has_error() &&
         may_need_credentials(state.outcome->error());
}

bool is_worth_following(const Draft::Progress& progress) {
  return progress.prefix == progress.size || now() < progress.last_arrival + 1s;
}

bool is_about_request(const Error& error) {
  return error.code == Errc::unsatisfiable || error.code == Errc::precondition_failed;
}

}  // namespace

// Credentials are used only where upstream will not serve the file without them, since only
// then is it known to be private.
Task<Result<void>> Errand::run() {
  const Request& request = visit_.request;
  untried_ = credentials_for(request.headers, request.peer.remote.address, &target_.url,
                             settings_.upstream);
  for (int look = 1; look <= 2 * max_looks; ++look) {
    Result<Stock::Holding> held = co_await look_up(look == 1);
    if (!held) co_return held.error();
    held->is_in_bucket = held->is_in_bucket && trusts_bucket_;
    const Result<Step> step = co_await advance(*held, look >= max_looks);
    if (!step) co_return step.error();
    if (*step == Step::answered) co_return Result<void>();
    if (*step == Step::needs_credentials) {
      credentials_ = std::move(untried_.front());
      untried_.erase(untried_.begin());
    }
  }
  co_return vanished();
}

// The first look also finds a private copy that the client has been accepted for.
Task<Result<Stock::Holding>> Errand::look_up(bool is_first) {
  const std::string audience = credentials_.empty() ? "" : secrets_.audience_of(credentials_);
  if (is_first && !untried_.empty()) {
    Result<Stock::Holding> held = co_await stock_.look_here(target_, audience);
    if (!held || held->ready) co_return held;
    for (auto offer = untried_.begin(); offer != untried_.end(); ++offer) {
      const std::string own = secrets_.audience_of(*offer);
      Result<Stock::Holding> private_copy = co_await stock_.look_here(target_, own);
      if (!private_copy || !private_copy->ready) continue;
      credentials_ = std::move(*offer);
      untried_.erase(untried_.begin(), std::next(offer));
      co_return private_copy;
    }
  }
  co_return co_await stock_.look_up(target_, audience);
}

Duration Errand::ttl() const {
  return credentials_.empty() ? target_.ttl : std::min(target_.ttl, settings_.credential_ttl);
}

bool Errand::could_use_credentials(const Order& order) const {
  const auto is_their_origin = [&](const Source& source) {
    return source.url.origin() == order.url.origin();
  };
  return !untried_.empty() && std::ranges::any_of(order.sources, is_their_origin);
}

Task<Result<Errand::Step>> Errand::advance(const Stock::Holding& held, bool insist) {
  if (held.has_copy()) {
    if (confirmed_as_) co_return co_await give(held, *confirmed_as_);
    if (is_fresh(*held.known.entry, ttl(), wall_time()))
      co_return co_await give(held, Outcome::hit);
    if (settings_.offline) co_return co_await give(held, Outcome::stale);
  }

  const Result<Order> order = co_await stock_.order(target_, held, credentials_);
  if (!order) co_return order.error();
  if (!held.has_copy() && visit_.request.is_head() && !fills_.find(order->id)) {
    const Result<bool> answered = co_await probe(visit_, *order, uplink_, fills_);
    if (!answered) co_return answered.error();
    if (*answered) co_return Step::answered;
  }

  const Result<Fills::Joined> joined = stock_.join_or_start(*order, held, insist);
  if (!joined && held.has_copy()) co_return co_await give(held, Outcome::stale);
  if (!joined) co_return joined.error();
  if (!joined->fill) co_return Step::look_again;

  visit_.outcome = joined->was_running ? Outcome::collapsed : Outcome::miss;
  if (held.has_copy()) co_return co_await revalidate(*joined->fill, held);
  if (joined->was_running) co_return co_await follow_late(*joined->fill, insist);
  co_return co_await follow(*joined->fill);
}

// For a fill that was running already, and may be all but over.
Task<Result<Errand::Step>> Errand::follow_late(Fill& fill, bool insist) {
  const std::shared_ptr<Draft> draft = fill.state().draft;
  const Draft::Verdict verdict = draft ? draft->progress().verdict : Draft::Verdict::pending;
  // A file that has passed its checks is as good as stored.
  if (verdict == Draft::Verdict::passed) visit_.outcome = Outcome::hit;
  Result<Step> step = co_await follow(fill);
  // A client that retries at once may have found the fill that has just aborted it.
  if (!step && !is_about_request(step.error()) && verdict == Draft::Verdict::failed && !insist &&
      visit_.client.status() == 0) {
    co_return Step::look_again;
  }
  co_return step;
}

Task<Result<Errand::Step>> Errand::give(const Stock::Holding& held, Outcome outcome) {
  visit_.outcome = held.ready || outcome == Outcome::stale ? outcome : Outcome::restored;
  const Version& version = held.known.entry->version;
  Result<void> sent;
  if (held.ready) {
    shelf_.note_hit(*held.ready, wall_time());
    sent = co_await send_stored(visit_, *held.ready);
  } else if (version.description.status != 200) {
    sent = absence_of(version);
  } else if (visit_.request.is_head()) {
    sent = co_await send_head(visit_, version);
  } else {
    co_return co_await restore(held);
  }
  if (!sent) co_return sent.error();
  co_return Step::answered;
}

Task<Result<Errand::Step>> Errand::restore(const Stock::Holding& held) {
  const Result<Order> order = stock_.restoration(target_, held);
  const Result<Fills::Joined> joined =
      order ? stock_.join_or_start(*order, held, false) : order.error();
  if (joined && !joined->fill) co_return Step::look_again;
  Result<Step> step = joined ? Result<Step>() : joined.error();
  if (joined) step = co_await follow(*joined->fill);
  // A mapping's order has tried its sources too.
  if (step || target_.is_frozen() || visit_.client.status() != 0 || is_about_request(step.error()))
    co_return step;
  trusts_bucket_ = false;
  confirmed_as_.reset();
  co_return Step::look_again;
}

Task<Result<Errand::Step>> Errand::revalidate(Fill& fill, const Stock::Holding& stale) {
  const Fill::State state = co_await fill.wait(fill.began() + target_.patience);
  if (state.outcome && state.outcome->has_value()) {
    confirmed_as_ = state.draft ? visit_.outcome : Outcome::revalidated;
    co_return Step::look_again;
  }
  if (state.outcome && withdraws_access(fill.order(), state.outcome->error())) {
    co_return state.outcome->error();
  }
  // A new version is worth its wait while it flows, or when it is only the room that is lacking.
  if (state.outcome && state.outcome->error().code == Errc::no_space && !target_.is_frozen()) {
    const Result<void> relayed = co_await relay(fill.order(), std::nullopt);
    if (relayed || visit_.client.status() != 0) co_return Step::answered;
  } else if (!state.outcome && state.draft && !target_.is_frozen() &&
             is_worth_following(state.draft->progress())) {
    const Result<bool> sent = co_await read(*state.draft, fill.order());
    if (!sent) co_return sent.error();
    if (*sent) co_return Step::answered;
  }
  co_return co_await give(stale, Outcome::stale);
}

Task<Result<Errand::Step>> Errand::follow(Fill& fill) {
  std::shared_ptr<Draft> tried;
  while (true) {
    const Wakeup::Epoch seen = fill.changes().epoch();
    const Fill::State state = fill.state();
    if (could_use_credentials(fill.order()) && is_for_want_of_credentials(state)) {
      co_return Step::needs_credentials;
    }
    if (state.draft != tried) {
      tried = state.draft;
      const Result<bool> sent = co_await read(*tried, fill.order());
      if (!sent) co_return sent.error();
      if (*sent) co_return Step::answered;
    } else if (!state.outcome) {
      co_await fill.changes().wait(seen);
    } else if (state.outcome->has_error()) {
      co_return co_await recover(fill.order(), state.outcome->error());
    } else {
      confirmed_as_ = visit_.outcome;
      co_return Step::look_again;
    }
  }
}

Task<Result<bool>> Errand::read(Draft& draft, const Order& order) {
  DraftReader reader(visit_, draft, order.visibility, settings_.verify_first);
  Result<bool> sent = co_await reader.send();
  if (!sent || !*sent || visit_.client.finished() || !draft.progress().lacks_room) co_return sent;
  Result<void> rest =
      Error{Errc::no_space, "room ran out in the middle of this range", "ask again"};
  if (visit_.client.status() == 200) rest = co_await take_over(draft, order);
  if (rest && visit_.client.finished()) co_return sent;
  if (discredits(rest ? Errc::broken_off : rest.error().code, draft.assurance()))
    visit_.handouts->condemn(draft.name());
  co_return rest ? sent : rest.error();
}

// Goes on with a response that the draft cannot finish.
Task<Result<void>> Errand::take_over(const Draft& draft, const Order& original) {
  Order order = original;
  const std::uint64_t length = visit_.client.body_bytes();
  const Result<Sha256> sha256 = co_await stock_.hash_start(draft.file(), length);
  if (!sha256) co_return sha256.error();
  // The sources before the draft's have failed.
  const auto own = std::ranges::find(order.sources, draft.description().source, &Source::name);
  if (own != order.sources.end()) order.sources.erase(order.sources.begin(), own);
  visit_.outcome = Outcome::relayed;
  const HeadStart head_start{length, *sha256, visit_.file_size};
  co_return co_await relay(order, head_start);
}

Task<Result<void>> Errand::relay(const Order& order, std::optional<HeadStart> head_start) {
  const Relaying task{visit_, stock_, order, uplink_, fills_.pauses(), head_start};
  co_return co_await mm::relay(task);
}

Task<Result<Errand::Step>> Errand::recover(const Order& order, const Error& error) {
  // Another node has claimed the URL for other bytes, which are now the ones to get.
  if (error.code == Errc::conflict) co_return Step::look_again;
  if (!is_want_of_room(error.code)) co_return stock_.explained(order, error);
  const Result<void> relayed = co_await relay(order, std::nullopt);
  if (!relayed) co_return relayed.error();
  co_return Step::answered;
}

}  // namespace mm
