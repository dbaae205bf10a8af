#include "server/mirror/serve/relay.h"

#include "common/text.h"
#include "server/mirror/fill/range_fetch.h"
#include "server/mirror/map/live_map.h"
#include "server/mirror/serve/block_hashes.h"
#include "server/mirror/serve/keep_alive.h"
#include "server/mirror/serve/reply.h"
#include "server/policy/retries.h"
#include "server/policy/variance.h"

namespace mm {
namespace {

// A response up to this size waits in memory for its check. For a larger one the file is read
// twice.
constexpr std::size_t largest_kept = 4 * mib;
// Of a file with an announced hash, only a range as small as a header is sent unchecked.
constexpr std::uint64_t largest_peek = 128 * kib;
// Nearer the start, reading up to a range is as quick as asking for it.
constexpr std::uint64_t worth_skipping = mib;

class Relay final : public VerifiedStream::Sink {
 public:
  Relay(const RelayContext& relay_context, FillSpec spec)
      : relay_(relay_context), context_(relay_context.context), spec_(std::move(spec)) {}

  Task<Result<bool>> run() {
    const Result<void> done = co_await serve();
    if (!done && pass_ == Pass::sending && has_begun() &&
        marks_bytes_bad(done.error().code, hash_trust_))
      relay_.fills.resume_guard().mark_bad(name_);
    if (!done) co_return done.error();
    co_return !is_anonymous_only_;
  }

  // Blocks.
  Result<void> resume_from(const InFlightBody& in_flight) {
    name_ = in_flight.name();
    about_ = in_flight.description();
    hash_trust_ = in_flight.hash_trust();
    next_ = context_.client.body_bytes();
    selection_ = {200, {0, context_.file_size.value_or(open_end)}};
    // Without validators, the file is read from its start again and must begin with these bytes.
    const Validators validators{.size = context_.file_size,
                                .encoding = lower(about_.headers.get("Content-Encoding"))};
    stream_.emplace(spec_, relay_.upstream_config, *this);
    return stream_->resume_from(in_flight.file(), next_, validators);
  }

  Result<bool> begin(const UpstreamResponse& answer, const Validators& validators) override {
    if (pass_ == Pass::sending_checked) return true;
    about_ = describe(spec_, answer, validators, wall_time());
    is_anonymous_only_ = varies_on(about_.headers, relay_.withheld);
    hash_trust_ = hash_trust_of(spec_, validators);
    name_ = random_hex(12);
    select_for(validators.size);
    pass_ = needs_check_first() ? Pass::checking : Pass::sending;
    may_skip_ = pass_ == Pass::sending && !runs_on(form()) && can_join(validators, false) &&
                selection_.range.begin > worth_skipping;
    return !is_anonymous_only_;
  }

  Task<Result<bool>> write(std::uint64_t offset, std::string_view bytes) override {
    if (pass_ == Pass::sending_checked) co_return co_await send_matched(bytes);
    if (pass_ == Pass::sending) co_return co_await send_unchecked(offset, bytes);
    blocks_.add(bytes);
    if (unsent_.size() <= largest_kept) keep(offset, bytes);
    co_return co_await keep_client();
  }

 private:
  enum class Pass : std::uint8_t {
    sending,   // Bytes are sent as they arrive, except the last.
    checking,  // Nothing is sent.
    sending_checked,
  };

  [[nodiscard]] bool has_begun() const { return context_.client.status() != 0; }
  [[nodiscard]] bool is_over() const {
    return context_.client.finished() || has_client_gone_ || is_anonymous_only_;
  }
  [[nodiscard]] RangeForm form() const {
    return range_form(context_.request.headers, size_.value_or(open_end));
  }
  [[nodiscard]] ByteRange body() const {
    return context_.request.is_head() ? ByteRange() : selection_.range;
  }
  [[nodiscard]] ContentId content() const {
    return ContentId::of_fetch(name_, about_.etag, hash_trust_, context_.sha256);
  }
  [[nodiscard]] std::optional<ExpectedHead> expected() const {
    return name_.empty() ? std::nullopt : expected_head(context_.request, selection_, size_);
  }

  void select_for(std::optional<std::uint64_t> size) {
    size_ = size;
    selection_ = select(context_, about_, size);
    next_ = selection_.range.begin;
    unsent_.clear();
    start_.clear();
    blocks_ = {};
  }

  [[nodiscard]] bool needs_check_first() const {
    if (context_.request.is_head() || selection_.status == 304) return false;
    if (is_checked_first(context_, hash_trust_, relay_.verify_first)) return true;
    if (form() == RangeForm::none) return false;
    const bool is_peek = !runs_on(form()) && !body().empty() && body().size() <= largest_peek;
    const bool is_resume = runs_on(form()) && !body().empty();
    // Each range is a separate fetch, so later ranges would not be checked against the same hash.
    const bool has_hash_to_come = spec_.hash_policy == HashPolicy::if_first
                                      ? !is_resume
                                      : hash_trust_ != HashTrust::none && !is_peek && !is_resume;
    return !size_ || has_hash_to_come || mixes_versions(context_, content(), selection_, size_);
  }

  Task<Result<void>> serve() {
    Result<void> done = co_await read_file();
    if (!done || is_over()) co_return done;
    const Sha256 sha256 = stream_->sha256();
    const std::uint64_t size = stream_->received();
    const NewVersion new_version = spec_.new_version(about_, sha256, size);
    done = relay_.fills.map().check_not_banned(spec_.entry.key, sha256);
    if (done) done = co_await relay_.cache.learn(new_version);
    if (!done) co_return done;
    context_.sha256 = sha256;
    relay_.fills.resume_guard().confirm(name_, sha256);

    if (pass_ == Pass::checking) {
      const std::uint64_t kept_from = selection_.range.begin;
      size_ = size;
      selection_ = select(context_, about_, size);
      if (!body().empty() && body().end > next_) co_return co_await read_again();
      unsent_ = body().empty() ? "" : unsent_.substr(body().begin - kept_from, body().size());
    }
    co_return co_await finish();
  }

  Task<Result<void>> read_again() {
    pass_ = Pass::sending_checked;
    spec_.sha256 = context_.sha256;
    next_ = body().begin;
    unsent_.clear();
    stream_.reset();
    return read_file();
  }

  // Reads until the file has passed its checks, or the client needs no more.
  Task<Result<void>> read_file() {
    HostBackoff& backoff = relay_.fills.backoff();
    Retries retries(spec_.sources.size(), relay_.upstream_config.settings.retry_window, now());
    while (const std::optional<Retries::NextAttempt> attempt =
               backoff.next_attempt(spec_, retries)) {
      has_client_gone_ = !co_await sleep_alive(context_, attempt->not_before, expected());
      if (has_client_gone_) co_return Result<void>();
      if (!stream_) start_stream();
      const Source& source = spec_.sources[attempt->source];
      const std::uint64_t before = stream_->received();
      Result<void> done = co_await try_source(source);
      if (done || is_about_request(done.error())) co_return done;

      const Error& error = done.error();
      backoff.note(host_name_for(spec_, source), error);
      AttemptFailure failed_attempt{error, {}, retry_after(error, wall_time())};
      failed_attempt.is_cache_tier = source.is_cache_tier();
      if (invalidates_body(error.code)) {
        // Unchecked bytes that were already sent cannot be taken back.
        if (pass_ == Pass::sending && has_begun()) co_return done;
        failed_attempt.may_be_transient = stream_->is_joined();
        stream_.reset();
      } else if (stream_->received() > before) {
        failed_attempt.progress = now();
      }
      retries.note(attempt->source, failed_attempt, now());
    }
    co_return retries.verdict();
  }

  void start_stream() {
    stream_.emplace(spec_, relay_.upstream_config, *this);
    if (pass_ == Pass::sending_checked) blocks_.rewind();
    matched_ = 0;
  }

  Task<Result<void>> try_source(const Source& source) {
    Result<bool> has_passed = co_await stream_->run(source);
    if (has_passed && !*has_passed && !is_over()) {
      // The stream paused to fetch a range far ahead. If that fetch fails, the stream continues.
      const ByteRange wanted = body();
      co_await fetch_range(relay_.upstream_config, source, stream_->validators(), start_, wanted,
                           *this);
      if (!is_over()) has_passed = co_await stream_->run(source);
    }
    co_return has_passed ? Result<void>() : has_passed.error();
  }

  // Appends to `unsent_` the part of these bytes that the response still needs.
  void keep(std::uint64_t offset, std::string_view bytes) {
    const ByteRange wanted = body().within({next_, offset + bytes.size()});
    if (wanted.empty()) return;
    unsent_ += bytes.substr(wanted.begin - offset, wanted.size());
    next_ = wanted.end;
  }

  Task<Result<bool>> send_unchecked(std::uint64_t offset, std::string_view bytes) {
    keep(offset, bytes);
    if (may_skip_) {
      start_ += bytes.substr(0, 2 * overlap - start_.size());
      may_skip_ = start_.size() < 2 * overlap;
      if (!may_skip_) co_return false;
    }
    // A response without a length runs to the end of the file, even once that is known.
    const bool is_held =
        !size_ || holds_back(hash_trust_, form(), body(), *size_, start_.empty() ? open_end : 0);
    co_return co_await send(body().empty() || (!is_held && next_ == body().end));
  }

  Task<Result<bool>> send_matched(std::string_view bytes) {
    const std::optional<std::string> sound = blocks_.match(bytes);
    if (!sound) co_return file_changed(stream_->validators().source);
    keep(std::exchange(matched_, matched_ + sound->size()), *sound);
    co_return co_await send(next_ == body().end);
  }

  // Sends `unsent_`, holding back one byte unless `is_last`. False if no more bytes are wanted.
  Task<Result<bool>> send(bool is_last) {
    if (!is_last && unsent_.size() < 2) co_return co_await keep_client();
    Result<void> done = is_last ? Result<void>() : begin_response();
    if (is_last) done = co_await finish();
    if (!done) co_return done.error();
    if (is_last) co_return false;

    const std::size_t count = unsent_.size() - 1;
    has_client_gone_ = !co_await context_.client.write(std::string_view(unsent_).substr(0, count));
    unsent_.erase(0, count);
    context_.next_sign_of_life.reset();
    co_return !has_client_gone_;
  }

  Task<bool> keep_client() {
    has_client_gone_ = !co_await keep_alive(context_, expected());
    co_return !has_client_gone_;
  }

  Result<void> begin_response() {
    if (has_begun()) return {};
    context_.outcome = Outcome::relayed;
    const std::optional<Sha256> sha256 = context_.sha256 ? context_.sha256 : spec_.sha256;
    return begin_reply(context_, content(), fields_of(about_, sha256, spec_.visibility), selection_,
                       size_);
  }

  Task<Result<void>> finish() {
    Result<void> begun = begin_response();
    if (begun) has_client_gone_ = !co_await context_.client.finish(unsent_);
    co_return begun;
  }

  const RelayContext& relay_;
  RequestContext& context_;
  FillSpec spec_;
  std::optional<VerifiedStream> stream_;
  Pass pass_ = Pass::sending;

  // These describe the version that is being read.
  std::string name_;
  ResponseMeta about_;
  HashTrust hash_trust_ = HashTrust::none;
  std::optional<std::uint64_t> size_;
  Selection selection_;
  std::string start_;  // Kept if the stream is to be stopped for a far range.
  BlockHashes blocks_;
  std::uint64_t matched_ = 0;

  std::string unsent_;
  std::uint64_t next_ = 0;  // The offset that follows `unsent_`.
  bool may_skip_ = false;
  bool has_client_gone_ = false;
  bool is_anonymous_only_ = false;
};

}  // namespace

Task<Result<bool>> relay(const RelayContext& relay_context, const FillSpec& spec) {
  const auto relay = std::make_unique<Relay>(relay_context, spec);
  co_return co_await relay->run();
}

Task<Result<void>> relay_rest(const RelayContext& relay_context, const FillSpec& spec,
                              const InFlightBody& in_flight) {
  FillSpec rest = spec;
  // The sources before the in-flight body's have failed.
  const auto own = std::ranges::find(rest.sources, in_flight.description().source, &Source::name);
  if (own != rest.sources.end()) rest.sources.erase(rest.sources.begin(), own);
  relay_context.context.outcome = Outcome::relayed;

  const auto relay = std::make_unique<Relay>(relay_context, std::move(rest));
  Result<void> taken = co_await relay_context.disk.run(&Relay::resume_from, *relay, in_flight);
  if (!taken) co_return taken;
  const Result<bool> sent = co_await relay->run();
  co_return sent ? Result<void>() : sent.error();
}

}  // namespace mm
