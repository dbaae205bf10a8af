#include "server/mirror/fills.h"

#include <fmt/format.h>

#include "server/mirror/filler.h"
#include "server/mirror/set_refresh.h"
#include "server/monitor/metrics.h"
#include "server/protocols/adapters.h"

namespace mm {
namespace {

metrics::Counters ended_fills("fills_total", "Fetches and revalidations that have ended.",
                              {"result"}, {"done", "refused", "failed"});

std::string_view result_of(const Result<void>& outcome) {
  if (outcome) return "done";
  return outcome.error().code == Errc::upstream_refused ? "refused" : "failed";
}

Task<> close_down(Workshop& workshop) {
  workshop.closing = true;
  workshop.closed.notify();
  co_return;
}

Task<> note_promise(Workshop& workshop, Order order, Filing filing) {
  const auto note = [&] {
    workshop.promises.note(order, filing);
    return true;
  };
  co_await workshop.workers.run(std::ref(note));
}

// Clients probe for optional files all day, and that is nothing for an operator to look at.
bool is_newsworthy(const Order& order, const Error& error) {
  const bool is_routine = error.code == Errc::upstream_refused &&
                          order.learning == Learning::none && !order.has_fallback;
  // The bucket's failures are noted apart.
  return !is_routine && error.code != Errc::busy &&
         !std::ranges::all_of(order.sources, &Source::is_bucket);
}

}  // namespace

Result<Fills::Joined> Fills::join_or_start(const Order& order,
                                           const std::function<bool()>& is_needed) {
  const std::scoped_lock lock(mutex_);
  if (const auto found = running_.find(order.id); found != running_.end()) {
    return Joined{found->second, true};
  }
  if (!is_needed()) return Joined();
  if (running_.size() >= limit_) {
    return Error{Errc::busy,
                 fmt::format("{} files are being fetched already", limit_),
                 "try again, or raise --max-fills",
                 0,
                 {{"Retry-After", "1"}}};
  }
  const auto fill = std::make_shared<Fill>(order);
  running_.emplace(order.id, fill);
  spawn(executor_, run(fill));
  return Joined{fill, false};
}

void Fills::note_described(const Order& order, const Description& about, const Identity& identity) {
  if (!identity.checksum || !identity.size || order.learning != Learning::none || order.sha256 ||
      !protocol_for(order.url).vouches_for_content())
    return;
  if (const std::optional<Sha256> sha256 = identity.announced_sha256()) {
    spawn(executor_, note_promise(workshop_, order, order.filing(about, *sha256, *identity.size)));
  } else if (identity.checksum->is_git_id) {
    // The store cannot be searched by that, but such a file is small.
    std::ignore = join_or_start(order, [] { return true; });
  }
}

Task<> Fills::run(std::shared_ptr<Fill> fill) {
  const Order& order = fill->order();
  Result<void> outcome;
  try {
    if (const auto* set = order.goal_if<goal::RefreshSet>()) {
      outcome = co_await refresh_set(workshop_, set->members);
    } else {
      outcome = co_await run_fill(workshop_, fill);
    }
  } catch (const std::exception& exception) {
    outcome = Error{Errc::internal, exception.what(), "try again"};
  }
  if (!outcome && withdraws_access(order, outcome.error())) {
    co_await workshop_.workers.run(&Store::revoke, workshop_.store, order.entry);
  }
  if (!outcome && is_newsworthy(order, outcome.error())) {
    const bool has_drifted = outcome.error().code == Errc::wrong_bytes && order.sha256;
    const EventKind kind = has_drifted ? EventKind::drift_met : EventKind::fill_failed;
    const std::string detail = outcome.error().message();
    co_await workshop_.workers.run(&Store::note_event, workshop_.store, kind, order.entry.key,
                                   detail);
  }
  ended_fills.add({result_of(outcome)});
  // It leaves the table as its outcome shows, so that a failure is never handed to a later request.
  const std::scoped_lock lock(mutex_);
  running_.erase(order.id);
  fill->finish(std::move(outcome));
  emptied_.notify_all();
}

std::shared_ptr<Fill> Fills::find(const std::string& id) const {
  const std::scoped_lock lock(mutex_);
  const auto found = running_.find(id);
  return found == running_.end() ? nullptr : found->second;
}

std::shared_ptr<Fill> Fills::find(const EntryKey& entry) const {
  const std::scoped_lock lock(mutex_);
  for (const auto& [id, fill] : running_) {
    if (fill->order().entry == entry) return fill;
  }
  return nullptr;
}

std::vector<std::shared_ptr<Fill>> Fills::all() const {
  const std::scoped_lock lock(mutex_);
  std::vector<std::shared_ptr<Fill>> fills;
  fills.reserve(running_.size());
  for (const auto& [id, fill] : running_) fills.push_back(fill);
  return fills;
}

Task<> Fills::settled(Instant deadline) const {
  const std::vector<std::shared_ptr<Fill>> fills = all();
  for (const std::shared_ptr<Fill>& fill : fills) {
    const std::shared_ptr<Draft> draft = fill->state().draft;
    if (draft && draft->progress().verdict == Draft::Verdict::passed) co_await fill->wait(deadline);
  }
}

void Fills::close(Instant deadline) {
  spawn(executor_, close_down(workshop_));
  std::unique_lock lock(mutex_);
  emptied_.wait_until(lock, deadline, [this] { return running_.empty(); });
}

}  // namespace mm
