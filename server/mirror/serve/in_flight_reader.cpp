#include "server/mirror/serve/in_flight_reader.h"

#include "common/units.h"
#include "server/mirror/serve/keep_alive.h"
#include "server/mirror/serve/reply.h"
#include "server/mirror/serve/resume_guard.h"

namespace mm {
namespace {

// Some clients cannot use a response without a length.
constexpr Duration timeout_for_size = 5s;
constexpr Duration timeout_for_digest = 2s;
// Wait this long for a small file's check, so that a failure gives an error with a cause rather
// than an aborted response.
constexpr Duration timeout_if_small = 100ms;

Error cut_off(Errc why) {
  return {why,
          why == Errc::wrong_bytes ? "the file failed its check after part of it was sent"
                                   : "the file stopped arriving after part of it was sent",
          "download it again"};
}

}  // namespace

Task<Result<bool>> InFlightReader::send() {
  co_await wait_for_facts();
  if (needs_verdict()) co_await wait_until(&InFlightReader::is_final);

  const std::optional<std::uint64_t> size = progress_.size;
  const Selection selected = selection();
  unsent_ = context_.request.is_head() ? ByteRange() : selected.range;
  holds_back_ =
      !size || holds_back(in_flight_.hash_trust(), range_form(context_.request.headers, *size),
                          unsent_, *size, progress_.prefix);
  if (!unsent_.empty()) co_await wait_for_bytes();
  if (has_client_gone_) co_return true;
  if (has_failed()) co_return false;

  const std::string fields = fields_of(in_flight_.description(), progress_.sha256, visibility_);
  const Result<void> begun = begin_reply(context_, content(), fields, selected, size);
  if (!begun) co_return begun.error();
  co_await stream();
  if (!context_.client.finished())
    co_return has_failed() ? cut_off(progress_.failure) : Result<bool>(true);

  // Wait for the hash, to record what the job has used. The client may have disconnected by now.
  while (!context_.request.is_head()) {
    const AsyncEvent::Epoch seen = in_flight_.changes().epoch();
    progress_ = in_flight_.progress();
    if (is_hashed()) break;
    co_await in_flight_.changes().wait(seen);
  }
  context_.sha256 = progress_.sha256;
  if (context_.guarded != nullptr && has_passed() && progress_.sha256)
    context_.guarded->confirm(*progress_.sha256);
  co_return true;
}

Selection InFlightReader::selection() const {
  const ResponseMeta& about = in_flight_.description();
  return select(context_, about, progress_.size);
}

ContentId InFlightReader::content() const {
  return ContentId::of_fetch(in_flight_.name(), in_flight_.description().etag,
                             in_flight_.hash_trust(), is_final() ? progress_.sha256 : std::nullopt);
}

bool InFlightReader::needs_verdict() const {
  // An empty file has no last byte to hold back.
  if (progress_.size == 0U) return true;
  const Selection selected = selection();
  if (context_.request.is_head() || selected.status == 304) return false;
  // A 416 tells a downloader that its file is complete, but rests on a size that may prove wrong.
  if (selected.status == 416 && in_flight_.hash_trust() != HashTrust::none) return true;
  // For a resume that would be refused, the hash may show that the client has the same version.
  return is_checked_first(context_, in_flight_.hash_trust(), verify_first_) ||
         mixes_versions(context_, content(), selected, progress_.size);
}

// Also returns when the in-flight body has failed, or the client has gone.
template <class Condition>
Task<> InFlightReader::wait_until(Condition condition, Instant deadline) {
  while (!has_client_gone_) {
    const AsyncEvent::Epoch seen = in_flight_.changes().epoch();
    progress_ = in_flight_.progress(unsent_.begin);
    if (has_failed() || std::invoke(condition, *this) || now() >= deadline) co_return;
    const std::optional<ExpectedHead> expected =
        expected_head(context_.request, selection(), progress_.size);
    has_client_gone_ =
        !co_await wait_alive(context_, in_flight_.changes(), seen, deadline, expected);
  }
}

Task<> InFlightReader::wait_for_facts() {
  const auto has_size = [](const InFlightReader& self) { return self.progress_.size.has_value(); };
  // The whole file in answer to a range would be appended to the part that the client has.
  const bool needs_size = !range_in(context_.request.headers).empty();
  const Duration patience = context_.needs_length ? timeout_for_size : timeout_if_small;
  co_await wait_until(has_size, needs_size ? Instant::max() : in_flight_.began() + patience);
  // A request that arrives after the body has passed counts as a hit, and expects a digest.
  co_await wait_until(&InFlightReader::is_hashed, now() + timeout_for_digest);
  if (!context_.request.is_head() && progress_.size.value_or(open_end) <= mib)
    co_await wait_until(&InFlightReader::has_passed, in_flight_.began() + timeout_if_small);
}

Task<> InFlightReader::wait_for_bytes() { return wait_until(&InFlightReader::take_piece); }

// Whether there is something to send, or nothing left to wait for.
bool InFlightReader::take_piece() {
  const std::uint64_t held = holds_back_ && !has_passed() ? 1 : 0;
  const ByteRange arrived = unsent_.within({0, std::min(progress_.reach, unsent_.end - held)});
  if (!arrived.empty()) piece_ = in_flight_.release(arrived);
  if (progress_.reach == unsent_.begin && unsent_.begin > progress_.prefix)
    in_flight_.want(unsent_);
  return !piece_.empty() || has_passed();
}

Task<> InFlightReader::stream() {
  while (!unsent_.empty()) {
    co_await wait_for_bytes();
    if (has_failed() || has_client_gone_) co_return;
    const ByteRange piece = std::exchange(piece_, {});
    if (piece.empty()) break;  // The end of a file whose size was not known.
    const bool sent = co_await context_.client.write(in_flight_.file(), piece);
    if (!sent) co_return;
    unsent_.begin = piece.end;
    context_.next_sign_of_life.reset();
  }
  co_await context_.client.finish("");
}

}  // namespace mm
