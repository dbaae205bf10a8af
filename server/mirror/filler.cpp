#include "server/mirror/filler.h"

#include <spdlog/spdlog.h>

#include <algorithm>
#include "server/http/status.h"
#include "server/mirror/backing.h"
#include "server/mirror/transfer.h"
#include "server/upstream/tally.h"

namespace mm {
namespace {

// Enough for a stale partial, a bad join and a file that changes once.
constexpr int max_fresh_starts = 3;

// A parent's deny rules hold here too, unless they name a URL that our own sources replace.
bool is_denied_by_parent(const Order& order, const Source& source, const Error& error) {
  if (source.kind != Source::Kind::parent || error.upstream_status != 403 ||
      !error.cause.ends_with(status_of({Errc::denied}).reason)) {
    return false;
  }
  return source.mirrored != order.url ||
         std::ranges::count(order.sources, order.url, &Source::url) != 0;
}

class Filler {
 public:
  Filler(Workshop& workshop, std::shared_ptr<Fill> fill)
      : workshop_(workshop), order_(fill->order()), job_{.fill = std::move(fill)} {}

  Task<Result<void>> run() {
    co_await resume();
    Retries retries(order_.sources.size(), workshop_.uplink.settings.retry_window, now());
    while (const std::optional<Retries::Turn> turn = workshop_.pauses.next_turn(order_, retries)) {
      std::optional<Setback> setback = co_await try_source(*turn);
      if (!setback) co_return Result<void>();
      setback->is_final = order_.has_fallback && !job_.assembly && !setback->may_be_passing;
      const Source& source = order_.sources[turn->source];
      if (is_denied_by_parent(order_, source, setback->error)) {
        co_return Error{Errc::denied, "the parent mirror denies it: " + setback->error.cause,
                        "use another file, or ask the parent's operator"};
      }
      setback->is_aside = source.is_ours();
      setback->may_be_last_copy = source.is_bucket();
      if (!setback->is_aside) job_.fill->report(setback->error);
      const Errc code = setback->error.code;
      if (code == Errc::wrong_bytes || code == Errc::impostor) tally::failure(source.url, code);
      if (source.is_bucket()) {
        co_await workshop_.workers.run(&Backing::note_failure, *workshop_.backing, order_,
                                       setback->error);
      } else if (source.is_ours() && (code == Errc::timeout || code == Errc::dns)) {
        parent_down_ = setback;
      }
      retries.note(turn->source, *setback, now());
    }
    if (job_.assembly) co_await job_.assembly->suspend();
    co_return retries.verdict();
  }

 private:
  Task<> resume() {
    Partials& partials = workshop_.store.partials();
    const Result<std::shared_ptr<Partial>> found =
        co_await workshop_.workers.run(&Partials::resume, partials, order_.id);
    if (!found || !*found) co_return;
    const Partial& partial = **found;
    std::optional<Checkpoint> start = Checkpoint::parse(partial.state);
    const Result<FileStatus> status = partial.file->status();
    if (!start || !status || start->extents.ranges().empty() ||
        start->extents.ranges().back().end > status->size) {
      co_await workshop_.workers.run(&Partials::remove, partials, partial.name);
      co_return;
    }
    job_.assembly = std::make_shared<Assembly>(workshop_, job_.fill, *found, std::move(*start));
    job_.assembly->run(co_await this_executor());
  }

  Task<std::optional<Setback>> try_source(Retries::Turn turn) {
    const Source& source = order_.sources[turn.source];
    if (source.is_ours() && parent_down_) co_return Setback{parent_down_->error};
    const std::string name = host_name_for(order_, source);
    const std::shared_ptr<Host> host = workshop_.hosts.named(name, now());
    if (now() < workshop_.pauses.end_of(name)) {
      const Setback paused{{Errc::rate_limited, source.name + " has asked for a pause", "wait"}};
      if (order_.has_fallback) co_return paused;
      job_.fill->report(paused.error);
    }
    while (!workshop_.closing) {
      const Instant start = std::max(turn.not_before, workshop_.pauses.end_of(name));
      if (now() >= start) break;
      co_await workshop_.closed.wait(workshop_.closed.epoch(), start);
    }

    Transfer transfer(workshop_, job_, source, *host);
    std::optional<Setback> setback = co_await transfer.run();
    if (!setback && !job_.is_filed) {
      const Result<void> stored = co_await job_.assembly->conclude();
      if (!stored) setback = Setback{stored.error()};
    }
    if (setback && spoils_draft(setback->error.code)) co_await start_afresh(*setback);
    co_return setback;
  }

  Task<> start_afresh(Setback& setback) {
    const std::shared_ptr<Assembly> spoilt = std::exchange(job_.assembly, nullptr);
    job_.unconfirmed_end.reset();
    setback.progress.reset();
    if (spoilt) {
      // Bytes from one answer are wrong for good. Bytes from several may only be badly joined.
      setback.may_be_passing = spoilt->is_joined() && ++fresh_starts_ <= max_fresh_starts;
      if (spoilt->is_complete()) job_.distrusts_ranges = setback.may_be_passing;
      co_await spoilt->discard(setback.error.code);
    }
    if (setback.error.code == Errc::wrong_bytes && spoilt && order_.sources.size() > 1) {
      spdlog::warn("{}: {}", order_.entry.key, without_controls(setback.error.cause));
      co_await workshop_.workers.run(&Store::note_event, workshop_.store, EventKind::wrong_source, order_.entry.key,
                                     setback.error.cause);
    }
  }

  Workshop& workshop_;
  const Order& order_;
  Job job_;
  int fresh_starts_ = 0;
  std::optional<Setback> parent_down_;  // It is not waited for twice.
};

}  // namespace

Task<Result<void>> run_fill(Workshop& workshop, std::shared_ptr<Fill> fill) {
  Filler filler(workshop, std::move(fill));
  co_return co_await filler.run();
}

}  // namespace mm
