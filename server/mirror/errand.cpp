#include "server/mirror/errand.h"

#include "server/formats/names.h"
#include "server/mirror/draft_reader.h"
#include "server/mirror/keep_alive.h"
#include "server/mirror/probe.h"
#include "server/mirror/refetch.h"
#include "server/mirror/reply.h"
#include "server/policy/credentials.h"
#include "server/policy/variance.h"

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

}  // namespace

// Credentials are used only where upstream will not serve the file without them, or says that its
// answer depends on them, since only then is it known to be private.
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
    if (*step == Step::answered) {
      note_for_job();
      co_return Result<void>();
    }
    if (*step == Step::needs_credentials) {
      confirmed_as_.reset();
      credentials_ = std::move(untried_.front());
      untried_.erase(untried_.begin());
    }
  }
  co_return vanished();
}

// A file that has just arrived may turn out to have companions.
void Errand::note_for_job() {
  const bool has_arrived = visit_.outcome == Outcome::miss || visit_.outcome == Outcome::collapsed;
  if (has_arrived && visit_.sha256 && credentials_.empty() &&
      context_.job_versions.covers(visit_) && can_change(target_) &&
      formats::may_belong_to_set(formats::file_name_of(target_.url))) {
    context_.job_versions.note_file(visit_, target_.key, *visit_.sha256, now());
  }
}

// The first look also finds a private copy that the client has been accepted for.
Task<Result<Stock::Holding>> Errand::look_up(bool is_first) {
  const std::string audience =
      credentials_.empty() ? "" : context_.secrets.audience_of(credentials_);
  if (is_first && !untried_.empty()) {
    Result<Stock::Holding> held = co_await stock_.look_here(target_, audience);
    if (!held || (held->ready && !is_for_strangers(*held))) co_return held;
    for (auto offer = untried_.begin(); offer != untried_.end(); ++offer) {
      const std::string own = context_.secrets.audience_of(*offer);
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

// A hash settles what the file is, whoever asks.
bool Errand::needs_own_answer(const Order& order) const {
  return credentials_.empty() && !order.sha256 && could_use_credentials(order);
}

bool Errand::is_for_strangers(const Stock::Holding& held) const {
  if (untried_.empty() || !held.has_copy() ||
      !varies_by_caller(held.known.entry->version.description.headers)) {
    return false;
  }
  const Result<Order> order = order_for(target_, held.known, context_.secrets, "", {});
  return order && needs_own_answer(*order);
}

bool Errand::is_held_for_job(const Stock::Holding& held) const {
  return held.ready && credentials_.empty() && held.ready->entry.is_in_set && can_change(target_) &&
         context_.job_versions.covers(visit_);
}

std::optional<Sha256> Errand::promised_to_job(const Stock::Holding& held) const {
  const bool is_alone = held.known.entry && !held.known.entry->is_in_set;
  if (!credentials_.empty() || !context_.job_versions.covers(visit_) || is_alone)
    return std::nullopt;
  return context_.job_versions.find(visit_, target_.key, now());
}

// A job's first file of a set decides the version of all of them, so all must be fresh.
Task<Freshness> Errand::freshness_of(const Stock::Holding& held) {
  if (confirmed_as_) co_return Freshness::fresh;
  if (!held.has_copy() || !stock_.is_fresh(*held.known.entry, ttl(), wall_time())) co_return Freshness::stale;
  if (!is_held_for_job(held) || target_.is_frozen() || settings_.offline) co_return Freshness::fresh;
  const Stock::SetState set = co_await stock_.set_of(target_.key);
  co_return set.is_due ? Freshness::stale : Freshness::fresh;
}

MissAction Errand::action_for(const Stock::Holding& held, Freshness freshness) const {
  const Copy copy = is_for_strangers(held) ? Copy::for_strangers : held.copy();
  const bool is_absence = held.has_copy() && held.known.entry->version.description.status != 200;
  const Wanted wanted = visit_.request.is_head() || is_absence ? Wanted::head : Wanted::body;
  return next_action(copy, freshness, wanted, stock_.network());
}

Outcome Errand::outcome_for(const Stock::Holding& held, Freshness freshness) const {
  if (!confirmed_as_) return freshness == Freshness::fresh ? Outcome::hit : Outcome::stale;
  const bool is_new = stale_hash_ != held.known.entry->version.sha256;
  return confirmed_as_ == Outcome::revalidated && is_new ? Outcome::miss : *confirmed_as_;
}

Task<Result<Errand::Step>> Errand::advance(const Stock::Holding& held, bool insist) {
  const std::optional<Sha256> promised = is_for_strangers(held) ? std::nullopt : promised_to_job(held);
  if (promised) {
    const Result<bool> sent = co_await give_version(held, *promised);
    if (!sent) co_return sent.error();
    if (*sent) co_return Step::answered;
  }
  const Freshness freshness = co_await freshness_of(held);
  const MissAction action = action_for(held, freshness);
  switch (action) {
    case MissAction::use_credentials: co_return Step::needs_credentials;
    case MissAction::send:
    case MissAction::restore: co_return co_await give(held, outcome_for(held, freshness));
    case MissAction::revalidate: stale_hash_ = held.known.entry->version.sha256; break;
    case MissAction::ask_for_head:
    case MissAction::fetch: break;
  }
  Target wanted = target_;
  if (promised && !target_.is_frozen()) wanted.pin = promised;
  co_return co_await ask_upstream(wanted, held, action, insist);
}

Task<Result<Errand::Step>> Errand::ask_upstream(const Target& wanted, const Stock::Holding& held,
                                                MissAction action, bool insist) {
  const Result<Order> order = co_await stock_.order(wanted, held, credentials_);
  if (!order) co_return order.error();
  if (action == MissAction::ask_for_head && !context_.fills.find(order->id)) {
    const Result<bool> answered =
        co_await probe(visit_, *order, context_.uplink, context_.fills, needs_own_answer(*order));
    if (!answered) co_return answered.error();
    if (*answered) co_return Step::answered;
  }

  const Result<Fills::Joined> joined = stock_.join_or_start(*order, held, insist);
  if (!joined && order->has_fallback) co_return co_await give(held, Outcome::stale);
  if (!joined) co_return joined.error();
  if (!joined->fill) co_return Step::look_again;

  visit_.outcome = joined->was_running ? Outcome::collapsed : Outcome::miss;
  if (order->has_fallback) co_return co_await revalidate(*joined->fill, held);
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
  if (is_held_for_job(held)) {
    const Stock::SetState set = co_await stock_.set_of(target_.key);
    const auto own = set.hashes.find(target_.key);
    // The set has just moved.
    if (own != set.hashes.end() && own->second != version.sha256) co_return Step::look_again;
    const Result<void> noted =
        context_.job_versions.note_set(visit_, target_.key, set.hashes, now());
    if (!noted) co_return noted.error();
  }

  if (action_for(held, Freshness::fresh) == MissAction::restore) co_return co_await restore(held);
  Result<void> sent;
  if (held.ready) {
    context_.shelf.note_hit(*held.ready, wall_time());
    sent = co_await send_stored(visit_, *held.ready);
    if (has_met_damage(visit_, *held.ready)) {
      const std::string audience =
          credentials_.empty() ? "" : context_.secrets.audience_of(credentials_);
      sent = co_await finish_from_new_copy(stock_, visit_, target_, *held.ready, credentials_,
                                           audience);
    }
  } else if (version.description.status != 200) {
    sent = absence_of(version);
  } else {
    sent = co_await send_head(visit_, version);
  }
  if (!sent) co_return sent.error();
  co_return Step::answered;
}

// False if that version has left the store, and the usual way can bring it back.
Task<Result<bool>> Errand::give_version(const Stock::Holding& held, const Sha256& sha256) {
  const bool is_current = !held.known.entry || held.known.entry->version.sha256 == sha256;
  Result<std::shared_ptr<const Ready>> ready = held.ready;
  if (!is_current || !held.ready) ready = co_await stock_.load_version(target_.key, sha256);
  if (!ready) co_return ready.error();
  if (!*ready) {
    if (expected_hash(target_, held.known) == sha256 || (is_current && !target_.is_frozen()))
      co_return false;
    co_return Error{Errc::mixed_versions,
                    "the version that belongs with this job's other files is no longer stored",
                    "run the job again"};
  }
  if (!confirmed_as_) visit_.outcome = Outcome::hit;
  context_.shelf.note_hit(**ready, wall_time());
  const Result<void> sent = co_await send_stored(visit_, **ready);
  if (!sent) co_return sent.error();
  co_return true;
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
    const Result<Step> relayed = co_await relay(fill.order());
    if (relayed || visit_.client.status() != 0 || is_about_request(relayed.error()))
      co_return relayed;
  } else if (!state.outcome && state.draft && !target_.is_frozen() &&
             is_worth_following(state.draft->progress())) {
    if (needs_own_answer(fill.order()) && varies_by_caller(state.draft->description().headers))
      co_return Step::needs_credentials;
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
      if (needs_own_answer(fill.order()) && varies_by_caller(tried->description().headers))
        co_return Step::needs_credentials;
      const Result<bool> sent = co_await read(*tried, fill.order());
      if (!sent) co_return sent.error();
      if (*sent) co_return Step::answered;
    } else if (!state.outcome) {
      const std::optional<ExpectedHead> unknown;
      const bool is_there =
          co_await wait_alive(visit_, fill.changes(), seen, Instant::max(), unknown);
      if (!is_there) co_return Step::answered;
    } else if (state.outcome->has_error()) {
      co_return co_await recover(fill.order(), state.outcome->error());
    } else {
      confirmed_as_ = stale_hash_ && !state.draft ? Outcome::revalidated : visit_.outcome;
      co_return Step::look_again;
    }
  }
}

Task<Result<bool>> Errand::read(Draft& draft, const Order& order) {
  DraftReader reader(visit_, draft, order.visibility, settings_.verify_first);
  Result<bool> sent = co_await reader.send();
  if (sent || visit_.client.status() == 0 || !is_want_of_room(sent.error().code)) co_return sent;

  Result<void> rest =
      Error{Errc::no_space, "room ran out in the middle of this range", "ask again"};
  const Relaying task = relaying(order);
  if (visit_.client.status() == 200) rest = co_await relay_rest(task, order, draft);
  if (!rest) co_return rest.error();
  co_return true;
}

Relaying Errand::relaying(const Order& order) const {
  return {visit_,
          stock_,
          context_.fills,
          context_.disk,
          context_.uplink,
          settings_.verify_first,
          needs_own_answer(order)};
}

Task<Result<Errand::Step>> Errand::relay(const Order& order) {
  const Relaying task = relaying(order);
  const Result<bool> sent = co_await mm::relay(task, order);
  if (!sent) co_return sent.error();
  co_return *sent ? Step::answered : Step::needs_credentials;
}

Task<Result<Errand::Step>> Errand::recover(const Order& order, const Error& error) {
  // Another node has claimed the URL for other bytes, which are now the ones to get.
  if (error.code == Errc::conflict) co_return Step::look_again;
  if (!is_want_of_room(error.code)) co_return stock_.explained(order, error);
  co_return co_await relay(order);
}

}  // namespace mm
