#include "server/mirror/fill/verified_stream.h"

#include <fmt/format.h>

#include "common/text.h"
#include "server/mirror/fill/format_check.h"

namespace mm {
namespace {

constexpr std::size_t kept_head = mib;
constexpr std::size_t kept_tail = 64 * kib;

// A file of which only the two ends can be read. Most formats show truncation there.
class FileEnds final : public formats::ByteSource {
 public:
  FileEnds(std::string_view head, std::string_view tail, std::uint64_t size)
      : head_(head), tail_(tail), size_(size) {}

  [[nodiscard]] std::uint64_t size() const override { return size_; }

  [[nodiscard]] Result<void> read(std::uint64_t offset, std::span<char> into) const override {
    const std::uint64_t tail_at = size_ - tail_.size();
    const std::string_view there =
        offset >= tail_at ? tail_.substr(offset - tail_at)
                          : head_.substr(std::min<std::uint64_t>(offset, head_.size()));
    if (there.size() < into.size()) return Error{Errc::not_found, "that part was not kept"};
    there.copy(into.data(), into.size());
    return {};
  }

 private:
  std::string_view head_;
  std::string_view tail_;
  std::uint64_t size_;
};

// A mirror says why it refuses, and what to do about it, in the body.
Task<Error> with_mirrors_remedy(Error error, const UpstreamResponse& answer, Fetch& fetch) {
  if (!answer.head.headers.get("Proxy-Status").starts_with("modelmirror")) co_return error;
  error.cause = fmt::format("the mirror answered {} {}", answer.head.status, answer.head.reason);
  const Result<std::string_view> body = co_await fetch.read();
  for (const std::string_view line : split(body ? body->substr(0, 4000) : "", '\n')) {
    const auto [label, text] = cut(line, ':');
    if (label == "Cause") error.cause += fmt::format(": {}", trim(text));
    if (label == "Remedy") error.remedy = trim(text);
  }
  co_return error;
}

}  // namespace

Result<void> VerifiedStream::resume_from(const File& file, std::uint64_t length,
                                         const Validators& validators) {
  validators_ = validators;
  verifier_.emplace(spec_, validators);
  takes_ranges_ = can_join(validators, has_own_hash());
  is_recognised_ = is_joined_ = true;
  return file.for_each_block({0, length}, [this](std::string_view block) { add(block); });
}

Task<Result<bool>> VerifiedStream::run(const Source& source) {
  Result<Next> next = Next::ask_again;
  while (next && *next == Next::ask_again) next = co_await ask(source);
  if (!next) co_return next.error();
  co_return *next == Next::passed;
}

Task<Result<VerifiedStream::Next>> VerifiedStream::ask(const Source& source) {
  const ByteRange asked{takes_ranges_ ? position() - std::min(position(), overlap) : 0, open_end};
  const Headers fields =
      range_fields(validators_.value_or(Validators()), has_own_hash(), source.name, asked);
  Fetch fetch(upstream_config_);
  const Result<UpstreamResponse> answer = co_await fetch.open(source, Method::get, fields);
  if (!answer) co_return answer.error();

  const Result<BodyInfo> body_info = body_info_of(*answer, source.name);
  if (!body_info && asked.begin != 0 && rejects_range(body_info.error()))
    co_return distrust_ranges();
  if (!body_info) co_return co_await with_mirrors_remedy(body_info.error(), *answer, fetch);
  if (const Result<void> fits = check_source(spec_, source, body_info->validators); !fits)
    co_return fits.error();

  Result<Next> next =
      validators_ ? accept_next(asked, *body_info) : accept_first(*answer, *body_info);
  if (next && *next == Next::read_on) next = co_await read_body(fetch, *body_info);
  co_return next;
}

Result<VerifiedStream::Next> VerifiedStream::accept_first(const UpstreamResponse& answer,
                                                          const BodyInfo& body_info) {
  takes_ranges_ = can_join(body_info.validators, has_own_hash());
  if (!body_info.whole && (body_info.range.begin != 0 || !takes_ranges_))
    return partial_only(body_info.validators.source);
  validators_ = body_info.validators;
  if (!validators_->size) validators_->size = spec_.size;
  verifier_.emplace(spec_, *validators_);
  kept_ = kept_headers(spec_.url, answer);

  const Result<bool> is_wanted = sink_.begin(answer, *validators_);
  if (!is_wanted) return is_wanted.error();
  return *is_wanted ? Next::read_on : Next::stop;
}

Result<VerifiedStream::Next> VerifiedStream::accept_next(ByteRange asked,
                                                         const BodyInfo& body_info) {
  const Validators& offered = body_info.validators;
  is_joined_ = true;
  const ResumeAction verdict = join(*validators_, has_own_hash(), asked, body_info);
  if (verdict == ResumeAction::start_over) return file_changed(offered.source);
  // Only a SHA-256 was computed for the bytes so far; another checksum needs a read from byte 0.
  const bool needs_other_hash =
      !verifier_->has_expectation() && offered.checksum && !offered.announced_sha256();
  if (verdict == ResumeAction::ask_for_whole ||
      (!body_info.whole && (needs_other_hash || !takes_ranges_))) {
    if (!takes_ranges_) return partial_only(offered.source);
    return distrust_ranges();
  }

  const Validators before = std::exchange(*validators_, offered);
  if (before.size) validators_->size = before.size;
  if (before.checksum) validators_->checksum = before.checksum;
  if (body_info.whole) {
    if (!confirm_ && position() != 0) confirm_ = {position(), verifier_->sha256()};
    verifier_.emplace(spec_, *validators_);
    head_.clear();
    tail_.clear();
  }
  return Next::read_on;
}

VerifiedStream::Next VerifiedStream::distrust_ranges() {
  takes_ranges_ = false;
  return Next::ask_again;
}

Task<Result<VerifiedStream::Next>> VerifiedStream::read_body(Fetch& fetch,
                                                             const BodyInfo& body_info) {
  const std::uint64_t before = position();
  const std::uint64_t limit = std::min(body_info.range.end, validators_->size.value_or(open_end));
  for (std::uint64_t offset = body_info.range.begin;;) {
    const Result<std::string_view> piece = co_await fetch.read();
    if (!piece) co_return piece.error();
    if (piece->empty()) co_return co_await end_body(body_info, offset, position() > before);
    if (piece->size() > limit - offset || !agrees_at_seam(offset, *piece)) {
      co_return body_info.whole ? Result<Next>(file_changed(validators_->source))
                                : distrust_ranges();
    }

    const std::uint64_t seen = std::min<std::uint64_t>(position() - offset, piece->size());
    offset += piece->size();
    const Result<Next> next = co_await take(piece->substr(seen));
    if (!next || *next != Next::read_on) co_return next;
  }
}

bool VerifiedStream::agrees_at_seam(std::uint64_t offset, std::string_view piece) const {
  const std::uint64_t tail_at = position() - tail_.size();
  const ByteRange both = ByteRange{offset, offset + piece.size()}.within({tail_at, position()});
  return both.empty() || piece.substr(both.begin - offset, both.size()) ==
                             std::string_view(tail_).substr(both.begin - tail_at, both.size());
}

Task<Result<VerifiedStream::Next>> VerifiedStream::take(std::string_view bytes) {
  if (confirm_) {
    const std::string_view repeated = bytes.substr(0, confirm_->length - position());
    add(repeated);
    bytes.remove_prefix(repeated.size());
    if (position() < confirm_->length) co_return Next::read_on;
    if (verifier_->sha256() != confirm_->sha256) co_return file_changed(validators_->source);
    confirm_.reset();
  }
  if (!is_recognised_) {
    const std::string_view start = bytes.substr(0, sniff_size - position());
    add(start);
    bytes.remove_prefix(start.size());
    const Result<Next> next = co_await deliver_start(false);
    if (!next || *next != Next::read_on) co_return next;
  }
  if (bytes.empty()) co_return Next::read_on;

  const std::uint64_t offset = position();
  add(bytes);
  const Result<bool> is_wanted = co_await sink_.write(offset, bytes);
  if (!is_wanted) co_return is_wanted.error();
  co_return *is_wanted ? Next::read_on : Next::stop;
}

void VerifiedStream::add(std::string_view bytes) {
  head_ += bytes.substr(0, kept_head - head_.size());
  tail_ += bytes.substr(bytes.size() - std::min(bytes.size(), kept_tail));
  tail_.erase(0, tail_.size() - std::min(tail_.size(), kept_tail));
  verifier_->update(bytes);
}

Task<Result<VerifiedStream::Next>> VerifiedStream::deliver_start(bool is_all) {
  const bool is_trusted = checks_ == Checks::hashes || is_settled_by_hash(spec_, *validators_);
  const BodyKind content = is_trusted ? BodyKind::file : sniff(head_, is_all, kept_);
  if (content == BodyKind::undecided) co_return Next::read_on;
  if (content != BodyKind::file && !has_page_name(spec_.url))
    co_return wrong_content_error(content, validators_->source);

  is_recognised_ = true;
  Result<bool> is_wanted = true;
  if (!head_.empty()) is_wanted = co_await sink_.write(0, head_);
  if (!is_wanted) co_return is_wanted.error();
  co_return *is_wanted ? Next::read_on : Next::stop;
}

Task<Result<VerifiedStream::Next>> VerifiedStream::end_body(const BodyInfo& body_info,
                                                            std::uint64_t end, bool has_gained) {
  const Error broke_off{Errc::broken_off,
                        fmt::format("{} stopped after byte {}", validators_->source, end),
                        "try again"};
  if (body_info.range.end != open_end && end < body_info.range.end) co_return broke_off;
  if (!body_info.whole && end != validators_->size)
    co_return has_gained ? Next::ask_again : distrust_ranges();
  if (!body_info.framed && validators_->size != end) {
    // A close may mean the end or a truncation. Only a hash, or a second response, can tell.
    const bool seen_before = std::exchange(unconfirmed_end_, end) == end;
    if (validators_->size || confirm_ || (!seen_before && !has_expected_hash()))
      co_return broke_off;
  }
  if (confirm_ || validators_->size.value_or(end) != position())
    co_return file_changed(validators_->source);
  validators_->size = end;

  Result<Next> next = Next::read_on;
  if (!is_recognised_) next = co_await deliver_start(true);
  if (!next || *next == Next::stop) co_return next;
  if (const Result<void> checked = check_whole(); !checked) co_return checked.error();
  co_return Next::passed;
}

Result<void> VerifiedStream::check_whole() const {
  MM_TRY(verifier_->check(validators_->source));
  // Also check a SHA-256 that only a later response announced.
  if (!has_own_hash() && validators_->announced_sha256().value_or(sha256()) != sha256())
    return file_changed(validators_->source);
  if (checks_ == Checks::hashes || !is_format_checked(spec_, *validators_)) return {};
  const Result<void> sound =
      check_format(spec_, FileEnds(head_, tail_, position()), validators_->source);
  return sound ? sound : with_remedy(sound.error(), sha256());
}

}  // namespace mm
