#include "server/mirror/fill/partial_writer.h"

#include "common/on_exit.h"
#include "server/mirror/fill/format_check.h"
#include "server/mirror/fill/model_check.h"
#include "server/mirror/map/live_map.h"

namespace mm {
namespace {

constexpr std::uint64_t hash_step = 8 * mib;
constexpr std::uint64_t slow_to_hash = 16 * mib;
constexpr Duration checkpoint_interval = 1s;

std::atomic<unsigned> checkpoints_under_way = 0;

// Fills that begin together would sync together, and starve small files of workers and disk. So a
// checkpoint waits briefly for one that is running, and the fills drift apart.
bool should_give_way(Instant due) {
  return checkpoints_under_way > 0 && now() < due + checkpoint_interval / 2;
}

Result<void> commit(FillContext& fill_context, const Partial& partial,
                    const NewVersion& new_version) {
  MM_TRY(fill_context.store.commit(partial, new_version));
  fill_context.pending_aliases.resolve(new_version.version.sha256, new_version.version.key);
  return {};
}

// A host that serves an empty file gives it a validator. One that has broken down does not.
bool is_emptiness_suspect(const FillSpec& spec, const Validators& validators) {
  return spec.previous && spec.previous->size != 0 && !spec.sha256 && !validators.checksum &&
         validators.etag.empty() && validators.last_modified.empty();
}

}  // namespace

PartialWriter::PartialWriter(FillContext& fill_context, std::shared_ptr<Fill> fill,
                             std::shared_ptr<Partial> partial, Checkpoint start)
    : context_(fill_context),
      fill_(std::move(fill)),
      partial_(std::move(partial)),
      state_(std::move(start)),
      in_flight_(std::make_shared<InFlightBody>(partial_->name, partial_->file, state_.description,
                                                hash_trust_of(fill_->spec(), validators()),
                                                fill_->spec().sha256, fill_->replan())),
      verifier_(fill_->spec(), validators()),
      room_(partial_->reserved),
      is_joined_(extents().total() > 0),
      takes_ranges_(can_join(validators(), fill_->spec().sha256.has_value())) {
  if (validators().size) in_flight_->set_size(*validators().size);
  for (const ByteRange range : extents().ranges()) {
    written_.add({range.begin - std::min(range.begin, overlap), range.end});
    in_flight_->add(range);
  }
  in_flight_->set_durable(extents().total());
  if (!is_joined_) return;

  const Extents released = context_.resume_guard.sent_of(partial_->name);
  has_uncounted_bytes_ = !released.ranges().empty();
  Extents kept;
  for (const ByteRange range : released.ranges()) {
    for (const ByteRange held : extents().ranges()) kept.add(range.within(held));
  }
  in_flight_->set_released(std::move(kept));
}

void PartialWriter::run(const Executor& executor) {
  upkeep_tasks_ = 2;
  spawn(executor, keep_hashing(shared_from_this()));
  spawn(executor, keep_durable(shared_from_this()));
}

Task<Result<bool>> PartialWriter::absorb(std::uint64_t offset, std::string_view bytes,
                                         std::uint64_t counts_from) {
  const ByteRange range{offset, offset + bytes.size()};
  if (range.end > validators().size.value_or(open_end)) co_return false;
  const Growth growth{
      std::min(written_.total() + bytes.size(), validators().size.value_or(open_end)),
      validators().size};
  if (growth.bytes > room_) {
    const Result<std::uint64_t> room =
        co_await context_.workers.run(&Store::make_room, context_.store, *partial_, growth);
    if (!room) co_return room.error();
    room_ = std::max(room_, *room);
  }
  if (failure_) co_return *failure_;
  if (const Result<bool> same = agrees(range, bytes); !same || !*same) co_return same;

  for (const ByteRange hole : written_.holes(range)) {
    if (has_uncounted_bytes_ &&
        contradicts_uncounted_bytes(hole.begin, bytes.substr(hole.begin - offset, hole.size())))
      co_return false;
    const Result<void> written = context_.store.partials().write(
        *partial_, hole.begin, bytes.substr(hole.begin - offset, hole.size()));
    if (!written) co_return written.error();
  }
  written_.add(range);
  state_.extents.add(range.within({counts_from, open_end}));
  in_flight_->add(range.within({counts_from, open_end}));
  hash_in_place(range, bytes);
  if (const Result<void> shown = show_if_recognised(false); !shown) co_return shown.error();
  co_return true;
}

// A hash that is compared with nothing only names the file in the store, so no client waits for it.
bool PartialWriter::is_hash_incidental() const {
  return context_.idle_workers != nullptr && fill_->spec().hash_policy == HashPolicy::none &&
         hash_trust_of(fill_->spec(), validators()) == HashTrust::none &&
         validators().size.value_or(0) >= slow_to_hash;
}

void PartialWriter::hash_in_place(ByteRange range, std::string_view bytes) {
  if (!context_.hashes_in_place || is_hash_incidental()) return;
  if (is_worker_hashing_ || !range.contains(hashed_)) return;
  const ByteRange next = range.within({hashed_, extents().prefix()});
  verifier_.update(bytes.substr(next.begin - range.begin, next.size()));
  hashed_ += next.size();
  upkeep_changed_.notify();
}

Result<bool> PartialWriter::agrees(ByteRange range, std::string_view bytes) const {
  bool same = true;
  for (const ByteRange held : written_.ranges()) {
    const ByteRange both = held.within(range);
    if (both.empty()) continue;
    std::string_view expected = bytes.substr(both.begin - range.begin);
    MM_TRY(partial_->file->for_each_block(both, [&](std::string_view block) {
      same = same && expected.starts_with(block);
      expected.remove_prefix(block.size());
    }));
  }
  return same;
}

// A killed process leaves bytes in the file that its checkpoint does not count, but that clients
// may hold. Those clients may resume only if the same bytes come again. Zeros were never written.
bool PartialWriter::contradicts_uncounted_bytes(std::uint64_t offset,
                                                std::string_view bytes) const {
  const Result<FileStatus> status = partial_->file->status();
  std::string left(ByteRange{offset, status ? status->size : 0}.first(bytes.size()).size(), '\0');
  if (!partial_->file->read(offset, left)) return true;
  const std::size_t first = left.find_first_not_of('\0');
  if (first == std::string::npos) return false;
  const std::size_t count = left.find_last_not_of('\0') + 1 - first;
  return std::string_view(left).substr(first, count) != bytes.substr(first, count);
}

Result<void> PartialWriter::show_if_recognised(bool is_all) {
  if (content_ != BodyKind::undecided) return {};
  const FillSpec& spec = fill_->spec();
  if (is_all && extents().prefix() == 0 && is_emptiness_suspect(spec, validators())) {
    return Error{Errc::wrong_content,
                 validators().source + " sent an empty body in place of the file",
                 "try again later; if the file is empty now, remove the stored copy with: "
                 "modelmirror rm URL"};
  }
  std::string start(std::min<std::uint64_t>(extents().prefix(), sniff_size), '\0');
  MM_TRY(partial_->file->read(0, start));
  content_ = is_settled_by_hash(spec, validators())
                 ? BodyKind::file
                 : sniff(start, is_all, state_.description.headers);
  if (content_ == BodyKind::undecided) return {};
  if (content_ != BodyKind::file && (spec.has_fallback || !has_page_name(spec.url))) {
    return wrong_content_error(content_, validators().source);
  }
  fill_->show(in_flight_, content_ != BodyKind::file);
  return {};
}

Result<void> PartialWriter::continue_with(const Validators& validators) {
  const std::optional<std::uint64_t> size =
      state_.validators.size ? state_.validators.size : validators.size;
  const std::optional<Checksum> checksum = state_.validators.checksum;
  if (size && !written_.ranges().empty() && written_.ranges().back().end > *size) {
    return file_changed(validators.source);
  }
  state_.validators = validators;
  state_.validators.size = size;
  if (checksum) state_.validators.checksum = checksum;
  if (size) in_flight_->set_size(*size);
  return {};
}

bool PartialWriter::end_at(std::uint64_t size) {
  if (validators().size.value_or(size) != size || extents().total() != size) return false;
  state_.validators.size = size;
  in_flight_->set_size(size);
  read_to_end_ = true;
  return true;
}

bool PartialWriter::is_complete() const {
  return read_to_end_ || (takes_ranges_ && validators().size == extents().prefix());
}

Task<> PartialWriter::keep_hashing(std::shared_ptr<PartialWriter> /*self*/) {
  while (!stopping_ && !failure_) {
    const std::uint64_t end = std::min(extents().prefix(), hashed_ + hash_step);
    if (end == hashed_) {
      co_await in_flight_->changes().wait(in_flight_->changes().epoch());
      continue;
    }
    is_worker_hashing_ = true;
    Workers& workers =
        is_hash_incidental() && !is_complete() ? *context_.idle_workers : context_.workers;
    const Result<void> hashed =
        co_await workers.run(&Verifier::catch_up, verifier_, *partial_->file, end);
    is_worker_hashing_ = false;
    if (!hashed) failure_ = hashed.error();
    hashed_ = end;
    upkeep_changed_.notify();
  }
  --upkeep_tasks_;
  upkeep_changed_.notify();
}

Task<> PartialWriter::keep_durable(std::shared_ptr<PartialWriter> /*self*/) {
  Instant due = now() + checkpoint_interval;
  while (!stopping_) {
    co_await checkpoint_due_.wait(checkpoint_due_.epoch(), std::max(due, now() + 5ms));
    if (should_give_way(due)) continue;
    ++checkpoints_under_way;
    const OnExit ended([] { --checkpoints_under_way; });
    due = now() + checkpoint_interval;
    if (!stopping_) co_await save();
  }
  --upkeep_tasks_;
  upkeep_changed_.notify();
}

Task<> PartialWriter::save() {
  const std::uint64_t bytes = extents().total();
  if (!takes_ranges_ || failure_ || bytes == in_flight_->progress().durable) co_return;
  const std::string state = state_.str();
  const Result<void> saved = co_await context_.workers.run(
      &Partials::checkpoint, context_.store.partials(), *partial_, state);
  if (saved) {
    in_flight_->set_durable(bytes);
  } else {
    // After a failed sync the kernel may drop the pages and let the next sync succeed.
    failure_ = saved.error();
  }
}

Task<> PartialWriter::wait_for_hash() {
  while (hashed_ < extents().prefix() && !failure_) {
    co_await upkeep_changed_.wait(upkeep_changed_.epoch());
  }
}

Task<> PartialWriter::stop_upkeep() {
  stopping_ = true;
  checkpoint_due_.notify();
  in_flight_->changes().notify();
  while (upkeep_tasks_ > 0) co_await upkeep_changed_.wait(upkeep_changed_.epoch());
}

Task<bool> PartialWriter::has_expected_hash() {
  co_await wait_for_hash();
  co_return !failure_ && verifier_.has_expectation() && verifier_.check("").has_value();
}

Task<Result<void>> PartialWriter::check_hashes() {
  co_await wait_for_hash();
  if (failure_) co_return *failure_;
  if (verifier_.has_expectation() || !validators().checksum)
    co_return verifier_.check(validators().source);
  // The checksum came only with a later response, so hash the file again.
  Verifier late(fill_->spec(), validators());
  const Result<void> read =
      co_await context_.workers.run(&Verifier::catch_up, late, *partial_->file, hashed_);
  co_return read ? late.check(validators().source) : read;
}

Task<Result<void>> PartialWriter::check_content() {
  if (failure_) co_return *failure_;
  if (Result<void> shown = show_if_recognised(true); !shown) co_return shown;
  if (content_ != BodyKind::file) co_return Result<void>();
  const std::uint64_t size = extents().prefix();
  Result<void> admitted =
      co_await context_.workers.run(admit, context_, fill_->spec(), *partial_->file, size,
                                    validators(), state_.description.headers);
  if (admitted || admitted.error().code != Errc::wrong_bytes) co_return admitted;
  co_await wait_for_hash();
  co_return failure_ ? *failure_ : with_remedy(admitted.error(), verifier_.sha256());
}

Task<Result<void>> PartialWriter::conclude() {
  const FillSpec& spec = fill_->spec();
  // Clients wait for both the hash and the sync of a mapped file, so the two overlap.
  if (spec.hash_policy != HashPolicy::none && extents().total() >= slow_to_hash)
    checkpoint_due_.notify();
  Result<void> checked;
  if (!is_hash_incidental()) checked = co_await check_hashes();
  if (checked) checked = co_await check_content();
  if (!checked) co_return checked;
  // While any hash is banned, the last byte waits for the file's hash.
  if (is_hash_incidental() && !failure_ && !context_.map.current()->bans->has_hashes())
    in_flight_->pass(std::nullopt);
  co_await wait_for_hash();
  if (failure_) co_return *failure_;

  const Sha256 sha256 = verifier_.sha256();
  // Another process may have made a ban since the last poll.
  co_await context_.workers.run(&LiveMap::refresh_bans, context_.map);
  checked = context_.map.check_not_banned(spec.entry.key, sha256);
  if (!checked) co_return checked;
  context_.resume_guard.confirm(in_flight_->name(), sha256);
  const NewVersion new_version =
      spec.new_version(validated_by(state_.description, validators()), sha256, hashed_);
  // A mapped file may be the last copy, so no client gets its last byte before it is durable.
  if (spec.hash_policy == HashPolicy::none || content_ != BodyKind::file) in_flight_->pass(sha256);
  if (content_ != BodyKind::file) {
    co_await discard(Errc::wrong_content);
    co_return Result<void>();
  }
  co_await stop_upkeep();
  if (failure_) co_return *failure_;

  Result<void> stored = co_await context_.workers.run(commit, context_, *partial_, new_version);
  if (stored) in_flight_->pass(sha256);
  co_return stored;
}

Task<> PartialWriter::discard(Errc why) {
  in_flight_->fail(why);
  // If only space ran out, a relay may still verify the bytes that were sent.
  if (!is_out_of_space(why) && marks_bytes_bad(why, in_flight_->hash_trust()))
    context_.resume_guard.mark_bad(in_flight_->name());
  co_await stop_upkeep();
  // If this fails, the store's next gc tries again.
  co_await context_.workers.run(&Partials::remove, context_.store.partials(), partial_->name);
}

Task<> PartialWriter::suspend() {
  co_await stop_upkeep();
  co_await save();
  if (!takes_ranges_ || failure_ || extents().total() <= overlap)
    co_await discard(Errc::broken_off);
}

}  // namespace mm
