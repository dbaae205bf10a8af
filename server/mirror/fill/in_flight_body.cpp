#include "server/mirror/fill/in_flight_body.h"

namespace mm {

InFlightBody::InFlightBody(std::string name, std::shared_ptr<const File> file,
                           ResponseMeta description, HashTrust hash_trust,
                           const std::optional<Sha256>& expected,
                           std::shared_ptr<AsyncEvent> on_want)
    : name_(std::move(name)),
      file_(std::move(file)),
      description_(std::move(description)),
      hash_trust_(hash_trust),
      on_want_(std::move(on_want)),
      progress_{.sha256 = expected} {}

bool is_out_of_space(Errc code) { return code == Errc::no_space || code == Errc::disk; }

template <class Change>
void InFlightBody::change(Change apply) {
  {
    const std::scoped_lock lock(mutex_);
    apply();
  }
  changes_.notify();
}

InFlightBody::Progress InFlightBody::progress(std::uint64_t offset) const {
  const std::scoped_lock lock(mutex_);
  Progress progress = progress_;
  progress.reach = extents_.reach(offset);
  progress.prefix = extents_.prefix();
  progress.received = extents_.total();
  return progress;
}

ByteRange InFlightBody::release(ByteRange piece) {
  const std::scoped_lock lock(mutex_);
  if (progress_.verdict == Verdict::passed) return piece;
  piece = releasable(released_, piece, progress_.size.value_or(open_end));
  released_.add(piece);
  return piece;
}

void InFlightBody::set_released(Extents released) {
  change([&] { released_ = std::move(released); });
}

void InFlightBody::want(ByteRange range) {
  keep_wanting(range);
  on_want_->notify();
}

void InFlightBody::keep_wanting(ByteRange range) {
  const std::scoped_lock lock(mutex_);
  wants_[range.begin] = std::max(wants_[range.begin], range.end);
}

std::map<std::uint64_t, std::uint64_t> InFlightBody::take_wants() {
  const std::scoped_lock lock(mutex_);
  return std::exchange(wants_, {});
}

void InFlightBody::set_size(std::uint64_t size) {
  change([&] { progress_.size = size; });
}

void InFlightBody::add(ByteRange range) {
  change([&] {
    extents_.add(range);
    progress_.last_arrival = now();
  });
}

void InFlightBody::set_durable(std::uint64_t bytes) {
  change([&] { progress_.durable = bytes; });
}

void InFlightBody::pass(const std::optional<Sha256>& sha256) {
  change([&] {
    progress_.verdict = Verdict::passed;
    progress_.sha256 = sha256;
    progress_.is_being_hashed = !sha256;
  });
}

void InFlightBody::fail(Errc why) {
  change([&] {
    progress_.is_being_hashed = false;
    if (progress_.verdict != Verdict::pending) return;
    progress_.verdict = Verdict::failed;
    progress_.failure = why;
  });
}

}  // namespace mm
