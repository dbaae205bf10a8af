// The part of SegmentedDownload that runs one connection.

#include <fmt/format.h>

#include "server/mirror/fill/segmented_download.h"
#include "server/policy/variance.h"
#include "server/protocols/adapters.h"

namespace mm {
namespace {

// Under --upstream-rate, small files have their own limiter, so large files do not delay them.
constexpr std::uint64_t small_file = mib;

constexpr Duration timeout_for_get = 250ms;

bool is_whole_file(ByteRange asked) { return asked == ByteRange{0, open_end}; }

}  // namespace

Task<> SegmentedDownload::run_segment(std::list<Segment>::iterator segment) {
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
  replan_.notify();
}

Headers SegmentedDownload::request_fields(const Segment& segment) const {
  if (!progress_.writer && progress_.needs_bounded_ranges)
    return {{"Range", range_field(segment.asked)}};
  if (!progress_.writer)
    return progress_.distrusts_conditions ? Headers() : conditions_for(spec_, source_);
  return range_fields(progress_.writer->validators(), spec_.sha256.has_value(), source_.name,
                      segment.asked);
}

Task<Result<void>> SegmentedDownload::carry(Segment& segment) {
  const Instant asked_at = now();
  const Headers fields = request_fields(segment);
  const Result<UpstreamResponse> answer = co_await ask(segment, fields);
  if (!answer) co_return answer.error();
  if (segment.is_dropped || progress_.is_stored) co_return Result<void>();
  latency_ = std::chrono::ceil<Duration>(now() - asked_at);
  segment.redirected = !answer->redirects.empty();

  if (!progress_.writer && !source_.is_cache_tier()) progress_.fill->show({source_.name, *answer});
  if (answer->head.status == 304 && !progress_.writer && !fields.empty() && spec_.previous)
    co_return co_await take_not_modified(*answer);
  if (!progress_.writer && spec_.hash_policy == HashPolicy::none && !spec_.sha256 &&
      protocol_for(spec_.url).is_lasting_absence(spec_.url, *answer)) {
    co_return co_await store_absence(*answer);
  }

  Result<BodyInfo> body_info = body_info_of(*answer, source_.name);
  if (!body_info) co_return take_refusal(segment, body_info.error());
  Result<void> accepted = check_source(spec_, source_, body_info->validators);
  if (accepted) accepted = co_await check_demand(*answer, body_info->validators);
  if (accepted && progress_.writer) {
    accepted = continue_body(segment, *body_info);
  } else if (accepted) {
    accepted = co_await begin_body(*answer, *body_info);
  }
  if (!accepted || segment.is_dropped || progress_.is_stored) co_return accepted;

  shortcut_ = progress_.earlier =
      std::make_shared<SourceResponse>(SourceResponse{source_.name, *answer});
  source_takes_ranges_ = body_info->accepts_ranges;
  segment.is_whole = body_info->whole;
  segment.offered = body_info->range;
  segment.position = body_info->range.begin;
  co_return co_await read_body(segment, body_info->framed);
}

Task<Result<void>> SegmentedDownload::take_not_modified(const UpstreamResponse& answer) {
  Version same = *spec_.previous;
  same.description.headers = with_variance(std::move(same.description.headers), answer);
  Result<bool> reused = confirms(answer, same.description);
  if (*reused) reused = co_await reuse(same.description, same.sha256, same.size);
  if (!reused) co_return reused.error();
  // If the 304 is about another file, or our copy has gone meanwhile, fetch the file in full.
  progress_.distrusts_conditions = !*reused;
  co_return Result<void>();
}

// Succeeds if the source is to be asked again in another way.
Result<void> SegmentedDownload::take_refusal(const Segment& segment, const Error& error) {
  if (progress_.writer && !is_whole_file(segment.asked) && rejects_range(error)) {
    fall_back_to_whole();
    return {};
  }
  // The Hub's CDN sends its largest files only in pieces.
  const bool may_be_too_large = error.upstream_status == 400 && segment.redirected;
  if (may_be_too_large && !std::exchange(progress_.needs_bounded_ranges, true)) return {};
  return error;
}

// Stops at a redirect if that is enough to find the file in the store.
Task<Result<UpstreamResponse>> SegmentedDownload::ask(Segment& segment, const Headers& fields) {
  const Fetch::Until until = progress_.writer ? Fetch::Until::end : Fetch::Until::announced;
  // A request for the whole file, after the first, is made because something was wrong.
  if (!progress_.writer || !is_whole_file(segment.asked)) segment.fetch.prefer(shortcut_);
  const bool has_no_other_way =
      &source_ == &spec_.sources.back() && !source_.is_cache_tier() && !spec_.has_fallback;
  if (has_no_other_way && !progress_.writer) segment.fetch.be_patient();
  Result<UpstreamResponse> answer =
      co_await segment.fetch.open(source_, Method::get, fields, until);
  if (!answer || !is_redirect(answer->head)) co_return answer;
  const Validators announced = *announced_by(*answer, source_.name);
  co_await reuse_announced(*answer, announced);
  if (progress_.is_stored) co_return answer;
  const Result<void> is_wanted = co_await check_demand(*answer, announced);
  if (!is_wanted) co_return is_wanted.error();
  co_return co_await segment.fetch.follow(std::move(*answer));
}

// A large file is fetched only for a client that wants its body. After a HEAD, that client is given
// a moment to come.
Task<Result<void>> SegmentedDownload::check_demand(const UpstreamResponse& answer,
                                                   const Validators& validators) {
  Fill& fill = *progress_.fill;
  if (fill.demand() == Demand::body) co_return Result<void>();
  fill.show({source_.name, answer});
  if (validators.size.value_or(spec_.size.value_or(open_end)) <= spec_.unwanted_limit)
    co_return Result<void>();
  const Instant deadline = now() + timeout_for_get;
  for (auto seen = replan_.epoch(); fill.demand() == Demand::head && now() < deadline;
       seen = replan_.epoch())
    co_await replan_.wait(seen, deadline);
  if (fill.demand() == Demand::body) co_return Result<void>();
  progress_.is_declined = true;
  co_return Error{Errc::busy, "no client wants the file", "ask for it"};
}

// An announced hash spares the download of bytes that the caller may read already.
Task<> SegmentedDownload::reuse_announced(const UpstreamResponse& answer,
                                          const Validators& validators) {
  const std::optional<Sha256> announced = validators.announced_sha256();
  if (!announced || spec_.sha256.value_or(*announced) != announced || !validators.size ||
      !check_size(spec_, validators))
    co_return;
  const bool is_readable =
      co_await context_.workers.run(may_read, context_.store, spec_, *announced);
  if (!is_readable) co_return;
  const ResponseMeta description = describe(spec_, answer, validators, wall_time());
  co_await reuse(description, *announced, *validators.size);
}

// Stores "no such file" as a version with upstream's status and no bytes.
Task<Result<void>> SegmentedDownload::store_absence(const UpstreamResponse& answer) {
  Store& store = context_.store;
  const ResponseMeta description{.status = answer.head.status,
                                 .headers = kept_headers(spec_.url, answer),
                                 .source = source_.name};
  const Sha256 nothing = Sha256::of("");
  co_await reuse(description, nothing, 0);
  if (progress_.is_stored) co_return Result<void>();
  const Result<std::shared_ptr<Partial>> partial = co_await context_.workers.run(
      &Partials::create, store.partials(), spec_.id, spec_.visibility);
  if (!partial) co_return partial.error();
  const NewVersion new_version = spec_.new_version(description, nothing, 0);
  Result<void> stored =
      co_await context_.workers.run(&Store::commit, store, **partial, new_version);
  progress_.is_stored = stored.has_value();
  co_return stored;
}

Task<Result<bool>> SegmentedDownload::reuse(const ResponseMeta& description, const Sha256& sha256,
                                            std::uint64_t size) {
  const NewVersion new_version = spec_.new_version(description, sha256, size);
  const auto* revalidation = spec_.goal_if<goal::Revalidate>();
  if (revalidation != nullptr && revalidation->copy == Copy::in_bucket &&
      spec_.previous->sha256 == sha256) {
    const Result<void> is_inserted =
        co_await context_.workers.run(&Store::insert_absent, context_.store, new_version, false);
    progress_.is_stored = is_inserted.has_value();
    co_return is_inserted ? Result<bool>(true) : is_inserted.error();
  }
  Result<bool> reused = co_await context_.workers.run(&Store::reuse, context_.store, new_version);
  progress_.is_stored = reused && *reused;
  co_return reused;
}

Task<Result<void>> SegmentedDownload::begin_body(const UpstreamResponse& answer,
                                                 const BodyInfo& body_info) {
  Store& store = context_.store;
  Checkpoint start{body_info.validators,
                   describe(spec_, answer, body_info.validators, wall_time())};
  if (!start.validators.size) start.validators.size = spec_.size;
  // Reaching a size that only the map has given does not show that the file ends there.
  const bool size_is_unproven = !body_info.validators.size && spec_.size && !spec_.sha256;
  const bool joinable = can_join(body_info.validators, spec_.sha256.has_value()) &&
                        !progress_.distrusts_ranges && !size_is_unproven;
  if (!body_info.whole && (body_info.range.begin != 0 || !joinable))
    co_return partial_only(source_.name);

  co_await reuse_announced(answer, body_info.validators);
  if (progress_.is_stored) co_return Result<void>();

  const Result<std::shared_ptr<Partial>> partial = co_await context_.workers.run(
      &Partials::create, store.partials(), spec_.id, spec_.visibility);
  if (!partial) co_return partial.error();
  progress_.writer =
      std::make_shared<PartialWriter>(context_, progress_.fill, *partial, std::move(start));
  progress_.writer->run(co_await this_executor());
  if (!joinable) progress_.writer->distrust_ranges();
  co_return Result<void>();
}

Result<void> SegmentedDownload::continue_body(Segment& segment, const BodyInfo& body_info) {
  PartialWriter& writer = *progress_.writer;
  writer.note_another_answer();
  if (!body_info.whole && !writer.takes_ranges()) return partial_only(source_.name);
  switch (join(writer.validators(), spec_.sha256.has_value(), segment.asked, body_info)) {
    case ResumeAction::start_over: return file_changed(source_.name);
    case ResumeAction::ask_for_whole: fall_back_to_whole(); return {};
    case ResumeAction::reread:
      segment.is_whole = true;
      segment.wanted = {0, open_end};
      fall_back_to_whole();
      break;
    case ResumeAction::add: break;
  }
  return segment.is_dropped ? Result<void>() : writer.continue_with(body_info.validators);
}

Task<Result<void>> SegmentedDownload::read_body(Segment& segment, bool is_framed) {
  while (true) {
    const Result<std::string_view> piece = co_await segment.fetch.read();
    if (!piece && segment.fetch.trickled() && segment.front() - segment.wanted.begin < overlap) {
      last_progress_.reset();  // Otherwise a trickling source would be retried for ever.
    }
    if (!piece) co_return piece.error();
    if (piece->empty()) co_return co_await end_body(segment, is_framed);
    const Result<void> taken = co_await take(segment, *piece);
    if (!taken || segment.is_dropped) co_return taken;

    if (has_met_another(segment)) co_return Result<void>();
    if (context_.upstream_config.settings.rate != 0 && !source_.is_bucket())
      co_await keep_pace(piece->size());
  }
}

// Reading through a small range that has arrived already is quicker than a new request.
bool SegmentedDownload::has_met_another(const Segment& segment) const {
  const PartialWriter& writer = *progress_.writer;
  const std::uint64_t reach = writer.extents().reach(segment.position);
  if (!writer.takes_ranges() || segment.position <= segment.wanted.begin ||
      reach == segment.position || segment.position >= segment.offered.end)
    return false;
  const auto goes_on_from_there = [&](const Segment& other) {
    return &other != &segment && !other.is_dropped && other.front() == reach;
  };
  return reach - segment.position > largest_small_range || reach >= segment.offered.end ||
         std::ranges::any_of(segments_, goes_on_from_there);
}

Task<> SegmentedDownload::keep_pace(std::size_t bytes) {
  const PartialWriter& writer = *progress_.writer;
  Instant due = context_.limiter.charge(bytes, now());
  if (writer.validators().size.value_or(writer.extents().total()) <= small_file)
    due = context_.small_limiter.charge(bytes, now()) - 1s;
  if (due > now()) throttled_until_ = std::max(throttled_until_, due + 100ms);
  if (now() < due) co_await context_.sleep_until(due);
}

Task<Result<void>> SegmentedDownload::take(Segment& segment, std::string_view piece) {
  PartialWriter& writer = *progress_.writer;
  const std::uint64_t before = writer.extents().total();
  Result<bool> agreed = piece.size() <= segment.offered.end - segment.position;
  if (*agreed) agreed = co_await writer.absorb(segment.position, piece, segment.counts_from());
  if (!agreed) co_return agreed.error();
  if (*agreed) {
    segment.position += piece.size();
    if (writer.extents().total() > before) last_progress_ = now();
    co_return Result<void>();
  }
  // A range that differs within its overlap has not corrupted the body yet.
  if (!segment.is_whole && segment.position <= segment.counts_from()) {
    fall_back_to_whole();
    co_return Result<void>();
  }
  progress_.distrusts_ranges = progress_.distrusts_ranges || writer.takes_ranges();
  co_return file_changed(source_.name);
}

Task<Result<void>> SegmentedDownload::end_body(Segment& segment, bool is_framed) {
  PartialWriter& writer = *progress_.writer;
  const std::uint64_t end = segment.position;
  const Error broke_off{Errc::broken_off,
                        fmt::format("{} stopped after byte {}", source_.name, end), "try again"};
  if (segment.offered.end != open_end && end < segment.offered.end) co_return broke_off;
  if (!segment.is_whole) {
    if (end <= segment.wanted.begin && !writer.is_complete()) fall_back_to_whole();
    co_return Result<void>();
  }
  if (!is_framed && writer.validators().size != end) {
    // A close may mean the end or a truncation. Only a hash, or a second response, can tell.
    const bool seen_before = std::exchange(progress_.unconfirmed_end, end) == end;
    if (writer.validators().size || end < writer.extents().total()) co_return broke_off;
    const bool has_hash = co_await writer.has_expected_hash();
    if (!seen_before && !has_hash) co_return broke_off;
  }
  if (!writer.end_at(end)) co_return file_changed(source_.name);
  co_return Result<void>();
}

}  // namespace mm
