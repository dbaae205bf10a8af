#include "server/mirror/check/whole_file.h"

#include "server/mirror/check/judgement.h"
#include "server/mirror/serve/keep_alive.h"
#include "server/mirror/serve/reply.h"
#include "server/policy/credentials.h"

namespace mm {
namespace {

// Takes a response in the place of a client, drops it, and keeps that client from timing out.
class StandIn final : public Responder {
 public:
  StandIn(RequestContext& waiting, bool is_reply) : waiting_(waiting), is_reply_(is_reply) {}

  void begin(const ResponseHead& head) override {
    status_ = head.status;
    size_ = head.length;
    const Headers fields = Headers::parse(std::string(head.fields).append(head.more_fields));
    etag_ = fields.get("ETag");
    last_modified_ = parse_http_date(fields.get("Last-Modified")).value_or(Time());
    is_relayed_ = fields.get("Cache-Status").ends_with("stored=?0");
  }

  Task<bool> write(std::string_view bytes) override { return drop(bytes.size()); }
  Task<bool> write(const File& /*file*/, ByteRange range) override { return drop(range.size()); }
  Task<bool> flush() override { return drop(0); }
  Task<bool> finish(std::string_view last_bytes) override {
    finished_ = co_await drop(last_bytes.size());
    co_return finished_;
  }
  Task<bool> keep_waiting(std::optional<ExpectedHead> expected) override {
    if (expected) size_ = expected->length;
    const std::optional<ExpectedHead> head = expected ? head_for_client() : std::nullopt;
    co_return co_await keep_alive(waiting_, head);
  }

  Task<Result<std::string_view>> read_body() override { co_return std::string_view(); }
  Task<> tunnel(Fd /*upstream*/) override { co_return; }
  Task<> intercept(Interception /*interception*/) override { co_return; }

  [[nodiscard]] int status() const override { return status_; }
  [[nodiscard]] std::uint64_t body_bytes() const override { return dropped_; }
  [[nodiscard]] bool finished() const override { return finished_; }
  [[nodiscard]] bool is_relayed() const { return is_relayed_; }

 private:
  [[nodiscard]] std::optional<ExpectedHead> head_for_client() const {
    if (!is_reply_) return std::nullopt;
    const Request& request = waiting_.request;
    return expected_head(request, select(request.headers, {etag_, last_modified_, size_}), size_);
  }

  Task<bool> drop(std::uint64_t count) {
    if (is_relayed_) co_return false;
    dropped_ += count;
    const std::optional<ExpectedHead> head = head_for_client();
    co_return co_await keep_alive(waiting_, head);
  }

  RequestContext& waiting_;
  const bool is_reply_;
  int status_ = 0;
  std::optional<std::uint64_t> size_;
  std::string etag_;
  Time last_modified_;
  std::uint64_t dropped_ = 0;
  bool finished_ = false;
  bool is_relayed_ = false;
};

Request for_whole_file(const Request& request) {
  Request whole = request;
  whole.method = "GET";
  for (const std::string_view name : {"Range", "x-ms-range", "If-Range", "If-Match",
                                      "If-None-Match", "If-Modified-Since", "If-Unmodified-Since"})
    whole.headers.remove(name);
  return whole;
}

// The client has just been granted these bytes.
Task<Result<std::shared_ptr<const OpenEntry>>> stored_version(
    const MissHandler::Dependencies& parts, const Request& request, const Target& target,
    const Sha256& sha256) {
  std::vector<Headers> offers =
      offers_for(request.headers, request.peer.remote.address, target.url, parts.settings.upstream);
  offers.emplace(offers.begin());
  for (const Headers& offer : offers) {
    const std::string auth_scope = parts.secrets.auth_scope_of(offer);
    const Result<CacheLookup::LookupResult> held =
        co_await parts.cache.look_up_local(target, auth_scope);
    if (held && held->open_entry && held->open_entry->entry.version.sha256 == sha256)
      co_return held->open_entry;
  }
  co_return co_await parts.disk.run(&MemoryCache::load_unchecked, parts.memory_cache, target.key,
                                    sha256);
}

// A file is committed just after its last byte is sent.
Task<> wait_for_commit(const MissHandler::Dependencies& parts, RequestContext& context,
                       const std::string& key) {
  const std::vector<std::shared_ptr<Fill>> fills = parts.fills.all();
  for (const std::shared_ptr<Fill>& fill : fills) {
    for (bool is_there = fill->spec().entry.key == key; is_there;) {
      const AsyncEvent::Epoch seen = fill->changes().epoch();
      if (fill->state().outcome) break;
      const std::optional<ExpectedHead> unknown;
      is_there = co_await wait_alive(context, fill->changes(), seen, Instant::max(), unknown);
    }
  }
}

}  // namespace

Task<Result<WholeFile>> store_whole_file(const MissHandler::Dependencies& parts,
                                         RequestContext& context, const Target& target,
                                         bool is_reply) {
  const Request request = for_whole_file(context.request);
  StandIn stand_in(context, is_reply);
  RequestContext inner{request, stand_in, context.job, target.key};
  inner.snapshot = context.snapshot;
  const auto handler = std::make_unique<MissHandler>(parts, inner, target);
  const Result<void> served = co_await handler->run();
  const Error unstored =
      not_judged("there is no room to store it", "raise --max-size, or free the disk");
  if (stand_in.is_relayed() || inner.outcome == Outcome::relayed) co_return unstored;
  if (!served) co_return served.error();
  if (!stand_in.finished() || !inner.sha256)
    co_return Error{Errc::broken_off, "the download ended before it was checked", "ask again"};

  const Sha256 sha256 = *inner.sha256;
  auto stored = co_await stored_version(parts, request, target, sha256);
  if (stored && !*stored) {
    co_await wait_for_commit(parts, context, target.key);
    stored = co_await stored_version(parts, request, target, sha256);
  }
  if (!stored) co_return stored.error();
  if (!*stored) co_return unstored;
  co_return WholeFile{*stored, inner.outcome};
}

}  // namespace mm
