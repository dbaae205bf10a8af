#include "server/mirror/draft_reader.h"

#include "common/units.h"
#include "server/mirror/keep_alive.h"
#include "server/mirror/reply.h"
#include "server/mirror/resume_guard.h"

namespace mm {
namespace {

// Some clients cannot use a response without a length.
constexpr Duration patience_for_size = 5s;
constexpr Duration patience_for_digest = 2s;
// A small one that fails is then an error with a cause, rather than an aborted response.
constexpr Duration patience_if_small = 100ms;

Error cut_off(Errc why) {
  return {why,
          why == Errc::wrong_bytes ? "the file failed its check after part of it was sent"
                                   : "the file stopped arriving after part of it was sent",
          "download it again"};
}

}  // namespace

Task<Result<bool>> DraftReader::send() {
  co_await wait_for_facts();
  if (needs_verdict()) co_await wait_until(&DraftReader::is_final);

  const std::optional<std::uint64_t> size = progress_.size;
  const Selection selected = selection();
  unsent_ = visit_.request.is_head() ? ByteRange() : selected.range;
  holds_back_ = !size || holds_back(draft_.assurance(), range_form(visit_.request.headers, *size),
                                    unsent_, *size, progress_.prefix);
  if (!unsent_.empty()) co_await wait_for_bytes();
  if (has_client_gone_) co_return true;
  if (has_failed()) co_return false;

  const std::string fields = fields_of(draft_.description(), progress_.sha256, visibility_);
  const Result<void> begun = begin_reply(visit_, content(), fields, selected, size);
  if (!begun) co_return begun.error();
  co_await stream();
  if (!visit_.client.finished())
    co_return has_failed() ? cut_off(progress_.failure) : Result<bool>(true);

  // For the record of what the job has used. A client that has all it wanted may well have gone.
  while (!visit_.request.is_head()) {
    const Wakeup::Epoch seen = draft_.changes().epoch();
    progress_ = draft_.progress();
    if (is_hashed()) break;
    co_await draft_.changes().wait(seen);
  }
  visit_.sha256 = progress_.sha256;
  if (visit_.guarded != nullptr && has_passed() && progress_.sha256)
    visit_.guarded->confirm(*progress_.sha256);
  co_return true;
}

Selection DraftReader::selection() const {
  const Description& about = draft_.description();
  return select(visit_.request.headers, {about.etag, about.last_modified, progress_.size});
}

ContentId DraftReader::content() const {
  return ContentId::of_fetch(draft_.name(), draft_.description().etag, draft_.assurance(),
                             is_final() ? progress_.sha256 : std::nullopt);
}

bool DraftReader::needs_verdict() const {
  // An empty file has no last byte to hold back.
  if (progress_.size == 0U) return true;
  const Selection selected = selection();
  if (visit_.request.is_head() || selected.status == 304) return false;
  // A 416 tells a downloader that it has it all, and rests on a size that may yet prove wrong.
  if (selected.status == 416 && draft_.assurance() != Assurance::none) return true;
  // The hash may show that these are the very bytes which the client began with.
  return is_checked_first(visit_, draft_.assurance(), verify_first_) ||
         mixes_versions(visit_, content(), selected, progress_.size);
}

// Also returns when the draft has failed, or the client has gone.
template <class Condition>
Task<> DraftReader::wait_until(Condition condition, Instant deadline) {
  while (!has_client_gone_) {
    const Wakeup::Epoch seen = draft_.changes().epoch();
    progress_ = draft_.progress(unsent_.begin);
    if (has_failed() || std::invoke(condition, *this) || now() >= deadline) co_return;
    const std::optional<ExpectedHead> expected =
        expected_head(visit_.request, selection(), progress_.size);
    has_client_gone_ = !co_await wait_alive(visit_, draft_.changes(), seen, deadline, expected);
  }
}

Task<> DraftReader::wait_for_facts() {
  const auto has_size = [](const DraftReader& self) { return self.progress_.size.has_value(); };
  // The whole file in answer to a range would be appended to the part that the client has.
  const bool needs_size = visit_.request.headers.has("Range");
  co_await wait_until(has_size, needs_size ? Instant::max() : draft_.began() + patience_for_size);
  // Whoever comes this late has a hit, and expects its digest.
  co_await wait_until(&DraftReader::is_hashed, now() + patience_for_digest);
  if (!visit_.request.is_head() && progress_.size.value_or(open_end) <= mib)
    co_await wait_until(&DraftReader::has_passed, draft_.began() + patience_if_small);
}

Task<> DraftReader::wait_for_bytes() { return wait_until(&DraftReader::take_piece); }

// Whether there is something to send, or nothing left to wait for.
bool DraftReader::take_piece() {
  const std::uint64_t held = holds_back_ && !has_passed() ? 1 : 0;
  const ByteRange arrived = unsent_.within({0, std::min(progress_.reach, unsent_.end - held)});
  if (!arrived.empty()) piece_ = draft_.release(arrived);
  if (progress_.reach == unsent_.begin && unsent_.begin > progress_.prefix)
    draft_.want(unsent_.begin);
  return !piece_.empty() || has_passed();
}

Task<> DraftReader::stream() {
  while (!unsent_.empty()) {
    co_await wait_for_bytes();
    if (has_failed() || has_client_gone_) co_return;
    const ByteRange piece = std::exchange(piece_, {});
    if (piece.empty()) break;  // The end of a file whose size was not known.
    const bool sent = co_await visit_.client.write(draft_.file(), piece);
    if (!sent) co_return;
    unsent_.begin = piece.end;
    visit_.next_sign_of_life.reset();
  }
  co_await visit_.client.finish("");
}

}  // namespace mm
