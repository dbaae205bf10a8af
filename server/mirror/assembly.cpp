#include "server/mirror/assembly.h"

#include "common/on_exit.h"
#include "server/mirror/format_check.h"
#include "server/mirror/inspection.h"

namespace mm {
namespace {

constexpr std::uint64_t hash_step = 8 * mib;
constexpr std::uint64_t slow_to_hash = 16 * mib;
constexpr Duration checkpoint_interval = 1s;

thread_local unsigned checkpoints_under_way = 0;

// Fills that begin together would sync together, and take all the workers and the disk from a
// small file. So each waits a little for the one before it, and they drift apart.
bool should_give_way(Instant due) {
  return checkpoints_under_way > 0 && now() < due + checkpoint_interval / 2;
}

Result<void> commit(Workshop& workshop, const Partial& partial, const Filing& filing) {
  MM_TRY(workshop.store.commit(partial, filing));
  workshop.promises.redeem(filing.version.sha256, filing.version.key);
  return {};
}

}  // namespace

Assembly::Assembly(Workshop& workshop, std::shared_ptr<Fill> fill, std::shared_ptr<Partial> partial,
                   Checkpoint start)
    : workshop_(workshop),
      fill_(std::move(fill)),
      partial_(std::move(partial)),
      state_(std::move(start)),
      draft_(std::make_shared<Draft>(partial_->name, partial_->file, state_.description,
                                     assurance_of(fill_->order(), identity()),
                                     fill_->order().sha256)),
      verifier_(fill_->order(), identity()),
      room_(partial_->reserved),
      is_joined_(extents().total() > 0),
      takes_ranges_(can_join(identity(), fill_->order().sha256.has_value())) {
  if (identity().size) draft_->set_size(*identity().size);
  for (const ByteRange range : extents().ranges()) {
    written_.add({range.begin - std::min(range.begin, overlap), range.end});
    draft_->add(range);
  }
  draft_->set_durable(extents().total());
  if (!is_joined_) return;

  const Extents released = workshop_.resume_guard.sent_of(partial_->name);
  has_leftovers_ = !released.ranges().empty();
  Extents kept;
  for (const ByteRange range : released.ranges()) {
    for (const ByteRange held : extents().ranges()) kept.add(range.within(held));
  }
  draft_->set_released(std::move(kept));
}

void Assembly::run(const Executor& executor) {
  upkeep_tasks_ = 2;
  spawn(executor, keep_hashing(shared_from_this()));
  spawn(executor, keep_durable(shared_from_this()));
}

Task<Result<bool>> Assembly::absorb(std::uint64_t offset, std::string_view bytes,
                                    std::uint64_t counts_from) {
  const ByteRange range{offset, offset + bytes.size()};
  if (range.end > identity().size.value_or(open_end)) co_return false;
  const Growth growth{std::min(written_.total() + bytes.size(), identity().size.value_or(open_end)),
                      identity().size};
  if (growth.bytes > room_) {
    const Result<std::uint64_t> room =
        co_await workshop_.workers.run(&Store::make_room, workshop_.store, *partial_, growth);
    if (!room) co_return room.error();
    room_ = std::max(room_, *room);
  }
  if (failure_) co_return *failure_;
  if (const Result<bool> same = agrees(range, bytes); !same || !*same) co_return same;

  for (const ByteRange hole : written_.holes(range)) {
    if (has_leftovers_ &&
        contradicts_leftovers(hole.begin, bytes.substr(hole.begin - offset, hole.size())))
      co_return false;
    const Result<void> written = workshop_.store.partials().write(
        *partial_, hole.begin, bytes.substr(hole.begin - offset, hole.size()));
    if (!written) co_return written.error();
  }
  written_.add(range);
  state_.extents.add(range.within({counts_from, open_end}));
  draft_->add(range.within({counts_from, open_end}));
  hash_in_place(range, bytes);
  if (const Result<void> shown = show_if_recognised(false); !shown) co_return shown.error();
  co_return true;
}

// A hash that is compared with nothing only names the file in the store, so no client waits for it.
bool Assembly::is_hash_incidental() const {
  return workshop_.idlers != nullptr && fill_->order().learning == Learning::none &&
         assurance_of(fill_->order(), identity()) == Assurance::none &&
         identity().size.value_or(0) >= slow_to_hash;
}

void Assembly::hash_in_place(ByteRange range, std::string_view bytes) {
  if (!workshop_.hashes_in_place || is_hash_incidental()) return;
  if (is_worker_hashing_ || !range.contains(hashed_)) return;
  const ByteRange next = range.within({hashed_, extents().prefix()});
  verifier_.update(bytes.substr(next.begin - range.begin, next.size()));
  hashed_ += next.size();
  upkeep_changed_.notify();
}

Result<bool> Assembly::agrees(ByteRange range, std::string_view bytes) const {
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
bool Assembly::contradicts_leftovers(std::uint64_t offset, std::string_view bytes) const {
  const Result<FileStatus> status = partial_->file->status();
  std::string left(ByteRange{offset, status ? status->size : 0}.first(bytes.size()).size(), '\0');
  if (!partial_->file->read(offset, left)) return true;
  const std::size_t first = left.find_first_not_of('\0');
  if (first == std::string::npos) return false;
  const std::size_t count = left.find_last_not_of('\0') + 1 - first;
  return std::string_view(left).substr(first, count) != bytes.substr(first, count);
}

Result<void> Assembly::show_if_recognised(bool is_all) {
  if (content_ != Content::undecided) return {};
  const Order& order = fill_->order();
  std::string start(std::min<std::uint64_t>(extents().prefix(), sniff_size), '\0');
  MM_TRY(partial_->file->read(0, start));
  content_ = is_vouched_for(order, identity()) ? Content::file
                                               : sniff(start, is_all, state_.description.headers);
  if (content_ == Content::undecided) return {};
  if (content_ != Content::file && (order.has_fallback || !has_page_name(order.url))) {
    return impostor_error(content_, identity().source);
  }
  fill_->show(draft_, content_ != Content::file);
  return {};
}

Result<void> Assembly::continue_with(const Identity& identity) {
  const std::optional<std::uint64_t> size =
      state_.identity.size ? state_.identity.size : identity.size;
  const std::optional<Checksum> checksum = state_.identity.checksum;
  if (size && !written_.ranges().empty() && written_.ranges().back().end > *size) {
    return file_changed(identity.source);
  }
  state_.identity = identity;
  state_.identity.size = size;
  if (checksum) state_.identity.checksum = checksum;
  if (size) draft_->set_size(*size);
  return {};
}

bool Assembly::end_at(std::uint64_t size) {
  if (identity().size.value_or(size) != size || extents().total() != size) return false;
  state_.identity.size = size;
  draft_->set_size(size);
  read_to_end_ = true;
  return true;
}

bool Assembly::is_complete() const {
  return read_to_end_ || (takes_ranges_ && identity().size == extents().prefix());
}

Task<> Assembly::keep_hashing(std::shared_ptr<Assembly> /*self*/) {
  while (!stopping_ && !failure_) {
    const std::uint64_t end = std::min(extents().prefix(), hashed_ + hash_step);
    if (end == hashed_) {
      co_await draft_->changes().wait(draft_->changes().epoch());
      continue;
    }
    is_worker_hashing_ = true;
    Workers& workers =
        is_hash_incidental() && !is_complete() ? *workshop_.idlers : workshop_.workers;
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

Task<> Assembly::keep_durable(std::shared_ptr<Assembly> /*self*/) {
  Instant due = now() + checkpoint_interval;
  while (!stopping_) {
    co_await stop_ordered_.wait(stop_ordered_.epoch(), std::max(due, now() + 5ms));
    if (should_give_way(due)) continue;
    ++checkpoints_under_way;
    const OnExit ended([] { --checkpoints_under_way; });
    due = now() + checkpoint_interval;
    if (!stopping_) co_await save();
  }
  --upkeep_tasks_;
  upkeep_changed_.notify();
}

Task<> Assembly::save() {
  const std::uint64_t bytes = extents().total();
  if (!takes_ranges_ || failure_ || bytes == draft_->progress().durable) co_return;
  const std::string state = state_.str();
  const Result<void> saved = co_await workshop_.workers.run(
      &Partials::checkpoint, workshop_.store.partials(), *partial_, state);
  if (saved) {
    draft_->set_durable(bytes);
  } else {
    // After a failed sync the kernel may drop the pages and let the next one succeed.
    failure_ = saved.error();
  }
}

Task<> Assembly::wait_for_hash() {
  while (hashed_ < extents().prefix() && !failure_) {
    co_await upkeep_changed_.wait(upkeep_changed_.epoch());
  }
}

Task<> Assembly::stop_upkeep() {
  stopping_ = true;
  stop_ordered_.notify();
  draft_->changes().notify();
  while (upkeep_tasks_ > 0) co_await upkeep_changed_.wait(upkeep_changed_.epoch());
}

Task<bool> Assembly::has_expected_hash() {
  co_await wait_for_hash();
  co_return !failure_ && verifier_.has_expectation() && verifier_.check("").has_value();
}

Task<Result<void>> Assembly::check_hashes() {
  co_await wait_for_hash();
  if (failure_) co_return *failure_;
  if (verifier_.has_expectation() || !identity().checksum)
    co_return verifier_.check(identity().source);
  // Only a later answer has announced it.
  Verifier late(fill_->order(), identity());
  const Result<void> read =
      co_await workshop_.workers.run(&Verifier::catch_up, late, *partial_->file, hashed_);
  co_return read ? late.check(identity().source) : read;
}

Task<Result<void>> Assembly::check_content() {
  if (failure_) co_return *failure_;
  if (Result<void> shown = show_if_recognised(true); !shown) co_return shown;
  if (content_ != Content::file) co_return Result<void>();
  const std::uint64_t size = extents().prefix();
  Result<void> admitted = co_await workshop_.workers.run(admit, workshop_, fill_->order(),
                                                         *partial_->file, size, identity());
  if (admitted || admitted.error().code != Errc::wrong_bytes) co_return admitted;
  co_await wait_for_hash();
  co_return failure_ ? *failure_ : with_ways_round(admitted.error(), verifier_.sha256());
}

Task<Result<void>> Assembly::conclude() {
  const Order& order = fill_->order();
  Result<void> checked;
  if (!is_hash_incidental()) checked = co_await check_hashes();
  if (checked) checked = co_await check_content();
  if (!checked) co_return checked;
  if (is_hash_incidental() && !failure_) draft_->pass(std::nullopt);
  co_await wait_for_hash();
  if (failure_) co_return *failure_;

  const Sha256 sha256 = verifier_.sha256();
  workshop_.resume_guard.confirm(draft_->name(), sha256);
  const Filing filing = order.filing(validated_by(state_.description, identity()), sha256, hashed_);
  // A mapped file may be the last copy, so nobody has all of it before the disk does.
  if (order.learning == Learning::none || content_ != Content::file) draft_->pass(sha256);
  if (content_ != Content::file) {
    co_await discard(Errc::impostor);
    co_return Result<void>();
  }
  co_await stop_upkeep();
  if (failure_) co_return *failure_;

  Result<void> stored = co_await workshop_.workers.run(commit, workshop_, *partial_, filing);
  if (stored) draft_->pass(sha256);
  co_return stored;
}

Task<> Assembly::discard(Errc why) {
  draft_->fail(why);
  // Without room, a relay may yet check them.
  if (!is_want_of_room(why) && discredits(why, draft_->assurance()))
    workshop_.resume_guard.condemn(draft_->name());
  co_await stop_upkeep();
  // If this fails, the store's next tidying tries again.
  co_await workshop_.workers.run(&Partials::remove, workshop_.store.partials(), partial_->name);
}

Task<> Assembly::suspend() {
  co_await stop_upkeep();
  co_await save();
  if (!takes_ranges_ || failure_ || extents().total() <= overlap)
    co_await discard(Errc::broken_off);
}

}  // namespace mm
