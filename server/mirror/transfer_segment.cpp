// The part of Transfer that runs one connection.

#include <fmt/format.h>

#include "server/mirror/transfer.h"
#include "server/protocols/adapters.h"
#include "server/policy/variance.h"

namespace mm {
namespace {

// Under --upstream-rate these queue by themselves, and do not pay the debts of large ones.
constexpr std::uint64_t small_file = mib;

bool is_whole_file(ByteRange asked) { return asked == ByteRange{0, open_end}; }

}  // namespace

Task<> Transfer::run_segment(std::list<Segment>::iterator segment) {
  Result<void> carried;
  try {
    carried = co_await carry(*segment);
  } catch (const std::exception& exception) {
    carried = Error{Errc::internal, exception.what(), "try again"};
  }
  if (!carried && (!segment->is_dropped || carried.error().code != Errc::broken_off)) {
    note_failure(*segment, carried.error());
  }
  --host_.connections;
  segments_.erase(segment);
  segment_ended_.notify();
}

Headers Transfer::request_fields(const Segment& segment) const {
  if (!job_.assembly)
    return job_.distrusts_conditions ? Headers() : conditions_for(order_, source_);
  return range_fields(job_.assembly->identity(), order_.sha256.has_value(), source_.name,
                      segment.asked);
}

Task<Result<void>> Transfer::carry(Segment& segment) {
  const Instant asked_at = now();
  const Headers fields = request_fields(segment);
  const Result<Answer> answer = co_await ask(segment, fields);
  if (!answer) co_return answer.error();
  if (segment.is_dropped || job_.is_filed) co_return Result<void>();
  latency_ = std::chrono::ceil<Duration>(now() - asked_at);
  segment.redirected = !answer->redirects.empty();

  if (answer->head.status == 304 && !job_.assembly && !fields.empty() && order_.previous) {
    Version same = *order_.previous;
    same.description.headers = with_variance(std::move(same.description.headers), *answer);
    Result<bool> reused = confirms(*answer, same.description);
    if (*reused) reused = co_await reuse(same.description, same.sha256, same.size);
    if (!reused) co_return reused.error();
    // If the answer is about another file, or our copy has gone meanwhile, the file is fetched.
    job_.distrusts_conditions = !*reused;
    co_return Result<void>();
  }
  if (!job_.assembly && order_.learning == Learning::none && !order_.sha256 &&
      protocol_for(order_.url).is_lasting_absence(order_.url, *answer)) {
    co_return co_await file_absence(*answer);
  }

  Result<Offer> offer = offer_of(*answer, source_.name);
  if (!offer && !is_whole_file(segment.asked) && rejects_range(offer.error())) {
    fall_back_to_whole();
    co_return Result<void>();
  }
  if (!offer) co_return offer.error();
  Result<void> accepted = check_offer(order_, source_, offer->identity);
  if (accepted && job_.assembly) {
    accepted = continue_draft(segment, *offer);
  } else if (accepted) {
    accepted = co_await begin_draft(*answer, *offer);
  }
  if (!accepted || segment.is_dropped || job_.is_filed) co_return accepted;

  source_takes_ranges_ = offer->accepts_ranges;
  segment.is_whole = offer->whole;
  segment.offered = offer->range;
  segment.position = offer->range.begin;
  co_return co_await read_body(segment, offer->framed);
}

// Stops at a redirect if that is enough to find the file in the store.
Task<Result<Answer>> Transfer::ask(Segment& segment, const Headers& fields) {
  const Fetch::Until until = job_.assembly ? Fetch::Until::end : Fetch::Until::foretold;
  Result<Answer> answer = co_await segment.fetch.open(source_, Method::get, fields, until);
  if (!answer || !is_redirect(answer->head)) co_return answer;
  const Identity foretold = *foretold_by(*answer, source_.name);
  co_await reuse_announced(*answer, foretold);
  if (job_.is_filed) co_return answer;
  co_return co_await segment.fetch.follow(std::move(*answer));
}

// An announced hash spares the download of bytes that the caller may read already.
Task<> Transfer::reuse_announced(const Answer& answer, const Identity& identity) {
  const std::optional<Sha256> announced = identity.announced_sha256();
  if (!announced || order_.sha256.value_or(*announced) != announced || !identity.size ||
      !check_size(order_, identity))
    co_return;
  const bool is_readable =
      co_await workshop_.workers.run(may_read, workshop_.store, order_, *announced);
  if (!is_readable) co_return;
  const Description description = describe(order_, answer, identity, wall_time());
  co_await reuse(description, *announced, *identity.size);
}

// It is kept as a version with upstream's status and no bytes.
Task<Result<void>> Transfer::file_absence(const Answer& answer) {
  Store& store = workshop_.store;
  const Description description{.status = answer.head.status,
                                .headers = kept_headers(order_.url, answer),
                                .source = source_.name};
  const Sha256 nothing = Sha256::of("");
  co_await reuse(description, nothing, 0);
  if (job_.is_filed) co_return Result<void>();
  const Result<std::shared_ptr<Partial>> partial = co_await workshop_.workers.run(
      &Partials::create, store.partials(), order_.id, order_.visibility);
  if (!partial) co_return partial.error();
  const Filing filing = order_.filing(description, nothing, 0);
  Result<void> stored = co_await workshop_.workers.run(&Store::commit, store, **partial, filing);
  job_.is_filed = stored.has_value();
  co_return stored;
}

Task<Result<bool>> Transfer::reuse(const Description& description, const Sha256& sha256,
                                   std::uint64_t size) {
  const Filing filing = order_.filing(description, sha256, size);
  const auto* revalidation = order_.goal_if<goal::Revalidate>();
  if (revalidation != nullptr && revalidation->copy == Copy::in_bucket && order_.previous->sha256 == sha256) {
    const Result<void> filed =
        co_await workshop_.workers.run(&Store::file_absent, workshop_.store, filing, false);
    job_.is_filed = filed.has_value();
    co_return job_.is_filed;
  }
  Result<bool> reused = co_await workshop_.workers.run(&Store::reuse, workshop_.store, filing);
  job_.is_filed = reused && *reused;
  co_return reused;
}

Task<Result<void>> Transfer::begin_draft(const Answer& answer, const Offer& offer) {
  Store& store = workshop_.store;
  Checkpoint start{offer.identity, describe(order_, answer, offer.identity, wall_time())};
  if (!start.identity.size) start.identity.size = order_.size;
  // Reaching a size that only the map has given does not show that the file ends there.
  const bool size_is_unproven = !offer.identity.size && order_.size && !order_.sha256;
  const bool joinable = can_join(offer.identity, order_.sha256.has_value()) &&
                        !job_.distrusts_ranges && !size_is_unproven;
  if (!offer.whole && (offer.range.begin != 0 || !joinable)) co_return partial_only(source_.name);

  co_await reuse_announced(answer, offer.identity);
  if (job_.is_filed) co_return Result<void>();

  const Result<std::shared_ptr<Partial>> partial = co_await workshop_.workers.run(
      &Partials::create, store.partials(), order_.id, order_.visibility);
  if (!partial) co_return partial.error();
  job_.assembly = std::make_shared<Assembly>(workshop_, job_.fill, *partial, std::move(start));
  job_.assembly->run(co_await this_executor());
  if (!joinable) job_.assembly->distrust_ranges();
  co_return Result<void>();
}

Result<void> Transfer::continue_draft(Segment& segment, const Offer& offer) {
  Assembly& assembly = *job_.assembly;
  assembly.note_another_answer();
  if (!offer.whole && !assembly.takes_ranges()) return partial_only(source_.name);
  switch (join(assembly.identity(), order_.sha256.has_value(), segment.asked, offer)) {
    case Join::start_over: return file_changed(source_.name);
    case Join::ask_for_whole: fall_back_to_whole(); return {};
    case Join::reread:
      segment.is_whole = true;
      segment.wanted = {0, open_end};
      fall_back_to_whole();
      break;
    case Join::add: break;
  }
  return segment.is_dropped ? Result<void>() : assembly.continue_with(offer.identity);
}

Task<Result<void>> Transfer::read_body(Segment& segment, bool is_framed) {
  while (true) {
    const Result<std::string_view> piece = co_await segment.fetch.read();
    if (!piece && segment.fetch.trickled() && segment.front() - segment.wanted.begin < overlap) {
      last_progress_.reset();  // Or a source could drip for ever.
    }
    if (!piece) co_return piece.error();
    if (piece->empty()) co_return co_await end_body(segment, is_framed);
    const Result<void> taken = co_await take(segment, *piece);
    if (!taken || segment.is_dropped) co_return taken;

    const Assembly& assembly = *job_.assembly;
    const bool has_met_another = assembly.takes_ranges() &&
                                 segment.position > segment.wanted.begin &&
                                 assembly.extents().reach(segment.position) > segment.position;
    if (has_met_another && segment.position < segment.offered.end) co_return Result<void>();
    if (workshop_.uplink.settings.rate != 0 && !source_.is_bucket())
      co_await keep_pace(piece->size());
  }
}

Task<> Transfer::keep_pace(std::size_t bytes) {
  const Assembly& assembly = *job_.assembly;
  Instant due = workshop_.pacer.charge(bytes, now());
  if (assembly.identity().size.value_or(assembly.extents().total()) <= small_file)
    due = workshop_.small_pacer.charge(bytes, now()) - 1s;
  if (due > now()) throttled_until_ = std::max(throttled_until_, due + 100ms);
  while (now() < due && !workshop_.closing)
    co_await workshop_.closed.wait(workshop_.closed.epoch(), due);
}

Task<Result<void>> Transfer::take(Segment& segment, std::string_view piece) {
  Assembly& assembly = *job_.assembly;
  const std::uint64_t before = assembly.extents().total();
  Result<bool> agreed = piece.size() <= segment.offered.end - segment.position;
  if (*agreed) agreed = co_await assembly.absorb(segment.position, piece, segment.counts_from());
  if (!agreed) co_return agreed.error();
  if (*agreed) {
    segment.position += piece.size();
    if (assembly.extents().total() > before) last_progress_ = now();
    co_return Result<void>();
  }
  // A range that is wrong from its start has spoilt nothing yet.
  if (!segment.is_whole && segment.position <= segment.counts_from()) {
    fall_back_to_whole();
    co_return Result<void>();
  }
  job_.distrusts_ranges = job_.distrusts_ranges || assembly.takes_ranges();
  co_return file_changed(source_.name);
}

Task<Result<void>> Transfer::end_body(Segment& segment, bool is_framed) {
  Assembly& assembly = *job_.assembly;
  const std::uint64_t end = segment.position;
  const Error broke_off{Errc::broken_off,
                        fmt::format("{} stopped after byte {}", source_.name, end), "try again"};
  if (segment.offered.end != open_end && end < segment.offered.end) co_return broke_off;
  if (!segment.is_whole) {
    if (end <= segment.wanted.begin && !assembly.is_complete()) fall_back_to_whole();
    co_return Result<void>();
  }
  if (!is_framed && assembly.identity().size != end) {
    // A close may be the end or a cut. Only a hash, or a second answer, can tell.
    const bool seen_before = std::exchange(job_.unconfirmed_end, end) == end;
    if (assembly.identity().size || end < assembly.extents().total()) co_return broke_off;
    const bool has_hash = co_await assembly.has_expected_hash();
    if (!seen_before && !has_hash) co_return broke_off;
  }
  if (!assembly.end_at(end)) co_return file_changed(source_.name);
  co_return Result<void>();
}

}  // namespace mm
