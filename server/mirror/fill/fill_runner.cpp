#include "server/mirror/fill/fill_runner.h"

#include <spdlog/spdlog.h>

#include <algorithm>
#include "config/origin_alias.h"
#include "server/http/status.h"
#include "server/mirror/cache/remote_tier.h"
#include "server/mirror/fill/fill_turn.h"
#include "server/mirror/fill/segmented_download.h"
#include "server/upstream/upstream_metrics.h"

namespace mm {
namespace {

// Enough for a stale partial, a bad join and a file that changes once.
constexpr int max_fresh_starts = 3;

class FillRunner {
 public:
  FillRunner(FillContext& fill_context, std::shared_ptr<Fill> fill)
      : context_(fill_context), spec_(fill->spec()), progress_{.fill = std::move(fill)} {}

  Task<Result<void>> run() {
    co_await resume();
    Retries retries(spec_.sources.size(), context_.upstream_config.settings.retry_window, now());
    std::optional<Error> denial;
    while (const std::optional<Retries::NextAttempt> attempt =
               context_.backoff.next_attempt(spec_, retries)) {
      std::optional<AttemptFailure> failed_attempt = co_await try_source(*attempt);
      if (!failed_attempt) co_return Result<void>();
      failed_attempt->is_final =
          spec_.has_fallback && !progress_.writer && !failed_attempt->may_be_transient;
      const Source& source = spec_.sources[attempt->source];
      denial = denial_in(spec_, source, failed_attempt->error);
      if (denial) break;
      failed_attempt->is_cache_tier = source.is_cache_tier();
      failed_attempt->may_be_last_copy = source.is_bucket();
      co_await report(source, *failed_attempt);
      // A client that comes later starts a fill of its own, with all of its retries.
      if (progress_.fill->demand() < Demand::head && !source.is_cache_tier())
        progress_.is_declined = true;
      if (progress_.is_declined) break;
      retries.note(attempt->source, *failed_attempt, now());
    }
    if (progress_.writer) co_await progress_.writer->suspend();
    if (denial) co_return *denial;
    co_return progress_.is_declined ? Result<void>() : retries.verdict();
  }

 private:
  Task<> report(const Source& source, const AttemptFailure& failed_attempt) {
    if (!failed_attempt.is_cache_tier && !progress_.is_declined)
      progress_.fill->report(failed_attempt.error);
    const Errc code = failed_attempt.error.code;
    // The file may have been cut by too short a length, with its rest still to come.
    if (code == Errc::wrong_bytes && progress_.earlier) {
      const UpstreamConfig& upstream = context_.upstream_config;
      upstream.faults->note(real_url(progress_.earlier->response.url, upstream.settings),
                            OriginFaults::Kind::overrun);
    }
    if (code == Errc::wrong_bytes || code == Errc::wrong_content)
      upstream_metrics::failure(source.url, code);
    if (source.is_bucket()) {
      co_await context_.workers.run(&RemoteTier::note_failure, *context_.remote, spec_,
                                    failed_attempt.error);
    } else if (source.is_cache_tier() && (code == Errc::timeout || code == Errc::dns)) {
      parent_down_ = failed_attempt;
    }
  }

  Task<> resume() {
    Partials& partials = context_.store.partials();
    const Result<std::shared_ptr<Partial>> found =
        co_await context_.workers.run(&Partials::resume, partials, spec_.id);
    if (!found || !*found) co_return;
    const Partial& partial = **found;
    std::optional<Checkpoint> start = Checkpoint::parse(partial.state);
    const Result<FileStatus> status = partial.file->status();
    if (!start || !status || start->extents.ranges().empty() ||
        start->extents.ranges().back().end > status->size) {
      co_await context_.workers.run(&Partials::remove, partials, partial.name);
      co_return;
    }
    progress_.writer =
        std::make_shared<PartialWriter>(context_, progress_.fill, *found, std::move(*start));
    progress_.writer->run(co_await this_executor());
  }

  Task<std::optional<AttemptFailure>> try_source(Retries::NextAttempt attempt) {
    const Source& source = spec_.sources[attempt.source];
    if (source.is_cache_tier() && parent_down_) co_return AttemptFailure{parent_down_->error};
    const std::string name = host_name_for(spec_, source);
    const std::shared_ptr<Host> host = context_.hosts.named(name, now());
    if (now() < context_.backoff.end_of(name)) {
      const AttemptFailure paused{
          {Errc::rate_limited, source.name + " has asked for a pause", "wait"}};
      if (spec_.has_fallback || progress_.fill->demand() < Demand::head) co_return paused;
      progress_.fill->report(paused.error);
    }
    while (!context_.is_closing()) {
      const Instant start = std::max(attempt.not_before, context_.backoff.end_of(name));
      if (now() >= start) break;
      co_await context_.sleep_until(start);
    }
    SegmentedDownload download(context_, progress_, source, *host);
    std::optional<AttemptFailure> failed_attempt = co_await download.run();
    if (!failed_attempt && !progress_.is_stored) {
      const Result<void> stored = co_await progress_.writer->conclude();
      if (!stored) failed_attempt = AttemptFailure{stored.error()};
    }
    if (failed_attempt && invalidates_body(failed_attempt->error.code))
      co_await start_afresh(*failed_attempt);
    co_return failed_attempt;
  }

  Task<> start_afresh(AttemptFailure& failed_attempt) {
    const std::shared_ptr<PartialWriter> discarded = std::exchange(progress_.writer, nullptr);
    progress_.unconfirmed_end.reset();
    failed_attempt.progress.reset();
    if (discarded) {
      // Wrong bytes from one response are final. Bytes from several may only be badly joined.
      failed_attempt.may_be_transient =
          discarded->is_joined() && ++fresh_starts_ <= max_fresh_starts;
      if (discarded->is_complete()) progress_.distrusts_ranges = failed_attempt.may_be_transient;
      co_await discarded->discard(failed_attempt.error.code);
    }
    if (failed_attempt.error.code == Errc::wrong_bytes && discarded && spec_.sources.size() > 1) {
      spdlog::warn("{}: {}", spec_.entry.key, without_controls(failed_attempt.error.cause));
      co_await context_.workers.run(&Store::note_event, context_.store, EventKind::wrong_source,
                                    spec_.entry.key, failed_attempt.error.cause);
    }
  }

  FillContext& context_;
  const FillSpec& spec_;
  FillProgress progress_;
  int fresh_starts_ = 0;
  std::optional<AttemptFailure> parent_down_;  // Saves waiting for a dead parent twice.
};

}  // namespace

Task<Result<void>> run_fill(FillContext& fill_context, std::shared_ptr<Fill> fill) {
  const FillTurn turn = co_await wait_for_turn(fill_context, *fill);
  if (turn.is_needless) co_return Result<void>();
  FillRunner runner(fill_context, std::move(fill));
  co_return co_await runner.run();
}

}  // namespace mm
