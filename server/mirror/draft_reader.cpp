#include "server/mirror/draft_reader.h"

#include "common/units.h"
#include "server/mirror/handouts.h"
#include "server/mirror/reply.h"

namespace mm {
namespace {

// Some clients cannot use a response without a length.
constexpr Duration patience_for_size = 5s;
// A small one that fails is then an error with a cause, rather than an aborted response.
constexpr Duration patience_if_small = 100ms;

}  // namespace

Task<Result<bool>> DraftReader::send() {
  co_await wait_for_facts();
  const Description& about = draft_.description();
  const std::optional<std::uint64_t> size = progress_.size;
  const Selection selection =
      select(visit_.request.headers, {about.etag, about.last_modified, size});

  unsent_ = visit_.request.is_head() ? ByteRange() : selection.range;
  holds_back_ = !size || holds_back(draft_.assurance(), unsent_, *size, progress_.prefix);
  // These have no last byte to hold back, and rest on a size that may yet prove wrong.
  const bool needs_verdict =
      size == 0U || (selection.status == 416 && draft_.assurance() == Assurance::own_hash);
  if (needs_verdict) co_await wait_until(&DraftReader::has_passed);
  if (!unsent_.empty()) co_await wait_for_bytes();
  if (has_failed()) co_return false;

  const std::string fields = fields_of(about, progress_.sha256, visibility_);
  const Result<void> begun = begin_reply(visit_, fields, selection, size);
  if (!begun) co_return begun.error();
  if (!has_passed() && !unsent_.empty()) visit_.handouts->note(visit_, draft_.name(), unsent_);
  co_await stream();
  end_reply(visit_, selection.range.begin);
  if (visit_.client.finished() && !visit_.request.is_head()) {
    co_await wait_until(&DraftReader::is_hashed);  // For the record of what the job has used.
  }
  if (visit_.client.finished()) visit_.sha256 = progress_.sha256;
  co_return true;
}

// Also returns when the draft has failed.
template <class Condition>
Task<> DraftReader::wait_until(Condition condition, Instant deadline) {
  while (true) {
    const Wakeup::Epoch seen = draft_.changes().epoch();
    progress_ = draft_.progress(unsent_.begin);
    if (std::invoke(condition, *this) || has_failed() || now() >= deadline) co_return;
    co_await draft_.changes().wait(seen, deadline);
  }
}

Task<> DraftReader::wait_for_facts() {
  const auto has_size = [](const DraftReader& self) { return self.progress_.size.has_value(); };
  // The whole file in answer to a range would be appended to the part that the client has.
  const bool needs_size = visit_.request.headers.has("Range");
  co_await wait_until(has_size, needs_size ? Instant::max() : draft_.began() + patience_for_size);

  // Whoever comes this late has a hit, and expects its digest.
  co_await wait_until(&DraftReader::is_hashed, now() + patience_for_verdict);

  if (visit_.request.is_head()) co_return;
  if (draft_.assurance() == Assurance::own_hash) {
    co_await wait_until(&DraftReader::has_passed,
                        verify_first_ ? Instant::max() : draft_.began() + patience_for_verdict);
  } else if (progress_.size.value_or(open_end) <= mib) {
    co_await wait_until(&DraftReader::has_passed, draft_.began() + patience_if_small);
  }
}

Task<> DraftReader::wait_for_bytes() {
  const auto can_go_on = [](const DraftReader& self) {
    return !self.sendable().empty() || self.has_passed();
  };
  progress_ = draft_.progress(unsent_.begin);
  if (progress_.reach == unsent_.begin && unsent_.begin > progress_.prefix) {
    draft_.want(unsent_.begin);
  }
  co_await wait_until(can_go_on);
}

ByteRange DraftReader::sendable() const {
  const std::uint64_t held = holds_back_ && !has_passed() ? 1 : 0;
  return unsent_.within({0, std::min(progress_.reach, unsent_.end - held)});
}

Task<> DraftReader::stream() {
  while (!unsent_.empty()) {
    co_await wait_for_bytes();
    if (has_failed()) co_return;
    const ByteRange piece = sendable();
    if (piece.empty()) break;  // The end of a file whose size was not known.
    const bool sent = co_await visit_.client.write(draft_.file(), piece);
    if (!sent) co_return;
    unsent_.begin = piece.end;
  }
  co_await visit_.client.finish("");
}

}  // namespace mm
