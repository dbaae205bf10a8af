#include "server/mirror/fill/fill_registry.h"

#include <fmt/format.h>

#include "server/metrics/metrics.h"
#include "server/mirror/fill/fill_runner.h"
#include "server/mirror/fill/set_refresh.h"
#include "server/protocols/adapters.h"

namespace mm {
namespace {

metrics::Counters ended_fills("fills_total", "Fetches and revalidations that have ended.",
                              {"result"}, {"done", "refused", "failed"});

std::string_view result_of(const Result<void>& outcome) {
  if (outcome) return "done";
  return outcome.error().code == Errc::upstream_refused ? "refused" : "failed";
}

Task<> note_alias(FillContext& fill_context, FillSpec spec, NewVersion new_version) {
  const auto note = [&] {
    fill_context.pending_aliases.note(spec, new_version);
    return true;
  };
  co_await fill_context.workers.run(std::ref(note));
}

// Clients probe for optional files all day, and that is nothing for an operator to look at.
bool is_worth_an_event(const FillSpec& spec, const Error& error) {
  const bool is_routine = error.code == Errc::upstream_refused &&
                          spec.hash_policy == HashPolicy::none && !spec.has_fallback;
  // The bucket's failures are recorded separately.
  return !is_routine && error.code != Errc::busy && error.code != Errc::denied &&
         !std::ranges::all_of(spec.sources, &Source::is_bucket);
}

}  // namespace

Result<FillRegistry::Joined> FillRegistry::join_or_start(const FillSpec& spec,
                                                         const std::function<bool()>& is_needed) {
  const std::scoped_lock lock(mutex_);
  if (const auto found = running_.find(spec.id); found != running_.end()) {
    found->second->raise_demand(spec.demand);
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
  const auto fill = std::make_shared<Fill>(spec);
  running_.emplace(spec.id, fill);
  // Each thread has its own connections, so a job that asks for one file at a time keeps to the
  // first threads.
  const auto idlest = std::ranges::min_element(fills_on_thread_);
  const std::size_t thread = idlest - fills_on_thread_.begin();
  ++*idlest;
  spawn(executors_[thread], run(fill, thread));
  return Joined{fill, false};
}

void FillRegistry::note_described(const FillSpec& spec, const ResponseMeta& about,
                                  const Validators& validators) {
  if (!validators.checksum || !validators.size || spec.hash_policy != HashPolicy::none ||
      spec.sha256 || !protocol_for(spec.url).vouches_for_content())
    return;
  if (const std::optional<Sha256> sha256 = validators.announced_sha256()) {
    spawn(executors_.front(),
          note_alias(context_, spec, spec.new_version(about, *sha256, *validators.size)));
  } else if (validators.checksum->is_git_id) {
    // The store cannot be searched by git id, but such a file is small, so fetch it.
    if (spec.demand == Demand::body) std::ignore = join_or_start(spec, [] { return true; });
  }
}

Task<> FillRegistry::run(std::shared_ptr<Fill> fill, std::size_t thread) {
  const FillSpec& spec = fill->spec();
  Result<void> outcome;
  try {
    if (const auto* set = spec.goal_if<goal::RefreshSet>()) {
      outcome = co_await refresh_set(context_, set->members);
    } else {
      outcome = co_await run_fill(context_, fill);
    }
  } catch (const std::exception& exception) {
    outcome = Error{Errc::internal, exception.what(), "try again"};
  }
  if (!outcome && withdraws_access(spec, outcome.error())) {
    co_await context_.workers.run(&Store::revoke, context_.store, spec.entry);
  }
  if (!outcome && is_worth_an_event(spec, outcome.error())) {
    const bool has_drifted = outcome.error().code == Errc::wrong_bytes && spec.sha256;
    const EventKind kind = has_drifted ? EventKind::drift_met : EventKind::fill_failed;
    const std::string detail = outcome.error().message();
    co_await context_.workers.run(&Store::note_event, context_.store, kind, spec.entry.key, detail);
  }
  ended_fills.add({result_of(outcome)});
  // Unregister and finish under one lock, so that a later request never joins a failed fill.
  const std::scoped_lock lock(mutex_);
  running_.erase(spec.id);
  --fills_on_thread_[thread];
  fill->finish(std::move(outcome));
  emptied_.notify_all();
}

std::shared_ptr<Fill> FillRegistry::find(const std::string& id) const {
  const std::scoped_lock lock(mutex_);
  const auto found = running_.find(id);
  return found == running_.end() ? nullptr : found->second;
}

std::shared_ptr<Fill> FillRegistry::find(const EntryKey& entry) const {
  const std::scoped_lock lock(mutex_);
  for (const auto& [id, fill] : running_) {
    if (fill->spec().entry == entry) return fill;
  }
  return nullptr;
}

std::vector<std::shared_ptr<Fill>> FillRegistry::all() const {
  const std::scoped_lock lock(mutex_);
  std::vector<std::shared_ptr<Fill>> fills;
  fills.reserve(running_.size());
  for (const auto& [id, fill] : running_) fills.push_back(fill);
  return fills;
}

Task<> FillRegistry::settled(Instant deadline) const {
  const std::vector<std::shared_ptr<Fill>> fills = all();
  for (const std::shared_ptr<Fill>& fill : fills) {
    const std::shared_ptr<InFlightBody> in_flight = fill->state().in_flight;
    if (in_flight && in_flight->progress().verdict == InFlightBody::Verdict::passed)
      co_await fill->wait(deadline);
  }
}

void FillRegistry::close(Instant deadline) {
  context_.closed.notify();
  std::unique_lock lock(mutex_);
  emptied_.wait_until(lock, deadline, [this] { return running_.empty(); });
}

}  // namespace mm
