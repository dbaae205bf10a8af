#include "server/mirror/relay.h"

#include <fmt/format.h>

#include "server/mirror/assembly.h"
#include "server/mirror/reply.h"
#include "server/mirror/verifier.h"
#include "server/policy/impostor.h"
#include "server/policy/retries.h"

namespace mm {
namespace {

// A file is held in memory while it waits for its verdict.
constexpr std::size_t largest_checked_first = 4 * mib;

// One version of a file on its way from one source to the client.
class Relay {
 public:
  Relay(const Relaying& task, const Source& source, const Answer& answer, const Offer& offer)
      : visit_(task.visit),
        stock_(task.stock),
        order_(task.order),
        source_(source),
        identity_(offer.identity),
        about_(describe(order_, answer, identity_, wall_time())),
        selection_(task.head_start ? Selection{200, {task.head_start->length, open_end}}
                                   : select(visit_.request.headers,
                                            {about_.etag, about_.last_modified, size()})),
        verifier_(order_, identity_),
        unconfirmed_(task.head_start) {}

  // Takes an answer's body. Succeeds when the client needs no more.
  Task<Result<void>> carry(Fetch& fetch, const Offer& offer) {
    std::uint64_t position = offer.range.begin;
    // A later answer may say what the first did not.
    if (!identity_.size) identity_.size = offer.identity.size;
    if (!order_.sha256 && !announced_) announced_ = offer.identity.announced_sha256();
    while (!is_over_) {
      const Result<std::string_view> piece = co_await fetch.read();
      if (!piece) co_return piece.error();
      if (piece->empty()) co_return co_await conclude(offer.framed);
      const Result<std::string_view> fresh = less_overlap(position, *piece);
      if (!fresh) co_return fresh.error();
      position += piece->size();
      if (Result<void> taken = take(*fresh); !taken) co_return taken;
      const Result<void> sent = co_await send(false);
      if (!sent) co_return sent;
    }
    co_return Result<void>();
  }

  [[nodiscard]] bool can_resume() const { return can_join(identity_, order_.sha256.has_value()); }
  [[nodiscard]] ByteRange rest() const { return {received() - tail_.size(), open_end}; }
  [[nodiscard]] bool continues_with(const Offer& offer) const {
    return join(identity_, order_.sha256.has_value(), rest(), offer) == Join::add;
  }
  [[nodiscard]] std::uint64_t received() const { return verifier_.position(); }
  void give_up(Errc why) {
    if (discredits(why, assurance_of(order_, identity_))) visit_.handouts->condemn(batch_);
  }

 private:
  [[nodiscard]] std::optional<std::uint64_t> size() const {
    return identity_.size ? identity_.size : order_.size;
  }

  // A resumed answer begins with bytes that were seen before, and must agree with them.
  [[nodiscard]] Result<std::string_view> less_overlap(std::uint64_t position,
                                                      std::string_view piece) const {
    const ByteRange range{position, position + piece.size()};
    const ByteRange seen = range.within({rest().begin, received()});
    if (!seen.empty() &&
        piece.substr(seen.begin - position, seen.size()) !=
            std::string_view(tail_).substr(seen.begin - rest().begin, seen.size())) {
      return file_changed(source_.name);
    }
    return piece.substr(range.within({0, received()}).size());
  }

  // Nothing follows a head start until the file has been seen to begin with it.
  Result<void> take(std::string_view bytes) {
    if (unconfirmed_ && received() + bytes.size() >= unconfirmed_->length) {
      const std::size_t count = unconfirmed_->length - received();
      add(bytes.substr(0, count));
      if (verifier_.sha256() != unconfirmed_->sha256) return file_changed(source_.name);
      unconfirmed_.reset();
      bytes.remove_prefix(count);
    }
    add(bytes);
    return {};
  }

  void add(std::string_view bytes) {
    const std::uint64_t at = received();
    const ByteRange wanted = selection_.range.within({at, at + bytes.size()});
    if (!wanted.empty()) unsent_ += bytes.substr(wanted.begin - at, wanted.size());
    if (at < sniff_size) start_ += bytes.substr(0, sniff_size - at);
    tail_ += bytes.substr(bytes.size() - std::min(bytes.size(), overlap));
    tail_.erase(0, tail_.size() - std::min(tail_.size(), overlap));
    verifier_.update(bytes);
  }

  Task<Result<void>> conclude(bool is_framed) {
    const bool is_whole = size() ? size() == received() : is_framed || verifier_.has_expectation();
    if (!is_whole) {
      co_return Error{Errc::broken_off,
                      fmt::format("{} stopped after byte {}", source_.name, received()),
                      "try again, or make room so that the file can be stored"};
    }
    if (Result<void> checked = verifier_.check(source_.name); !checked) co_return checked;
    if (unconfirmed_ || (announced_ && announced_ != verifier_.sha256()))
      co_return file_changed(source_.name);
    const Filing filing = order_.filing(about_, verifier_.sha256(), received());
    const Result<void> claimed = co_await stock_.claim(filing);
    if (!claimed) co_return claimed;
    visit_.sha256 = verifier_.sha256();
    co_return co_await send(true);
  }

  // Whether enough has been seen for the response to begin.
  Result<bool> begin(bool has_passed) {
    const Content content = is_vouched_for(order_, identity_)
                                ? Content::file
                                : sniff(start_, has_passed, about_.headers);
    if (content == Content::undecided || (!has_passed && unsent_.size() < 2)) return false;
    if (order_.sha256 && !has_passed && unsent_.size() < largest_checked_first &&
        now() < began_ + patience_for_verdict) {
      return false;
    }
    if (content != Content::file && !has_page_name(order_.url)) {
      return impostor_error(content, source_.name);
    }
    visit_.outcome = Outcome::relayed;
    MM_TRY(begin_reply(visit_, fields_of(about_, order_.sha256, order_.visibility), selection_,
                       size()));
    if (!has_passed) visit_.handouts->note(visit_, batch_, selection_.range);
    return true;
  }

  Task<Result<void>> send(bool has_passed) {
    if (visit_.client.status() == 0) {
      const Result<bool> begun = begin(has_passed);
      if (!begun) co_return begun.error();
      if (!*begun) co_return Result<void>();
    }
    const ByteRange range = selection_.range;
    // A response without a length runs to the end of the file, even once that is known.
    const bool is_held = range.end == open_end || holds_back(assurance_of(order_, identity_), range,
                                                             size().value_or(open_end), open_end);
    if (has_passed || visit_.request.is_head() || (!is_held && received() >= range.end)) {
      is_over_ = true;
      co_await visit_.client.finish(unsent_);
      end_reply(visit_, visit_.client.status() == 206 ? range.begin : 0);
    } else if (unsent_.size() > 1) {
      const std::size_t count = unsent_.size() - 1;
      is_over_ = !co_await visit_.client.write(std::string_view(unsent_).substr(0, count));
      unsent_.erase(0, count);
    }
    co_return Result<void>();
  }

  Visit& visit_;
  Stock& stock_;
  const Order& order_;
  const Source& source_;
  Identity identity_;
  const Description about_;
  const Selection selection_;
  Verifier verifier_;
  std::optional<HeadStart> unconfirmed_;
  std::optional<Sha256> announced_;
  const std::string batch_ = random_hex(12);
  const Instant began_ = now();
  std::string start_;
  std::string tail_;
  std::string unsent_;
  bool is_over_ = false;
};

Task<Result<void>> try_once(const Relaying& task, const Source& source,
                            std::optional<Relay>& relay) {
  const Order& order = task.order;
  Headers fields;
  if (relay) fields.add("Range", range_field(relay->rest()));
  Fetch fetch(task.uplink);
  const Result<Answer> answer = co_await fetch.open(source, Method::get, fields);
  if (!answer) co_return answer.error();
  const Result<Offer> offer = offer_of(*answer, source.name);
  if (!offer) co_return offer.error();
  if (Result<void> fits = check_offer(order, source, offer->identity); !fits) co_return fits;

  if (relay ? !relay->continues_with(*offer) : !offer->whole) co_return file_changed(source.name);
  if (!relay && !offer->identity.size && !order.size && task.visit.request.headers.has("Range")) {
    co_return Error{Errc::no_space, "a range of a file of unknown size needs room for the file",
                    "raise --max-size, or ask without a Range"};
  }
  // With a longer file, the client would have all that it expects before the check.
  const bool has_other_size = task.head_start && task.head_start->file_size &&
                              task.head_start->file_size != offer->identity.size;
  if (!relay && has_other_size) co_return file_changed(source.name);
  if (!relay) relay.emplace(task, source, *answer, *offer);
  co_return co_await relay->carry(fetch, *offer);
}

Task<Result<void>> try_sources(const Relaying& task, std::optional<Relay>& current) {
  const Responder& client = task.visit.client;
  Retries retries(task.order.sources.size(), task.uplink.settings.retry_window, now());
  std::size_t current_source = 0;
  while (const std::optional<Retries::Turn> turn = task.pauses.next_turn(task.order, retries)) {
    if (client.status() == 0) current.reset();
    if (current && (turn->source != current_source || !current->can_resume())) break;
    current_source = turn->source;
    const Source& source = task.order.sources[turn->source];
    co_await sleep_until(turn->not_before);

    const std::uint64_t before = current ? current->received() : 0;
    Result<void> done = co_await try_once(task, source, current);
    if (done || done.error().code == Errc::unsatisfiable) co_return done;
    task.pauses.note(host_name_for(task.order, source), done.error());
    Setback setback{done.error(), {}, retry_after(done.error().headers, wall_time())};
    if (client.status() != 0 && current && current->received() > before) setback.progress = now();
    setback.is_aside = source.is_ours();
    retries.note(turn->source, setback, now());
    // What has gone out cannot be put right.
    if (client.status() != 0 && current && done.error().code == Errc::wrong_bytes) co_return done;
  }
  co_return retries.verdict();
}

}  // namespace

Task<Result<void>> relay(const Relaying& task) {
  std::optional<Relay> last;
  Result<void> done = co_await try_sources(task, last);
  if (!done && last && task.visit.client.status() != 0) last->give_up(done.error().code);
  co_return done;
}

}  // namespace mm
