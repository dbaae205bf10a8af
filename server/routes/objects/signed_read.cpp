#include "server/routes/objects/signed_read.h"

#include <fmt/format.h>

#include "common/clock.h"
#include "common/units.h"
#include "server/http/messages.h"
#include "server/mirror/serve/keep_alive.h"
#include "server/mirror/serve/reply.h"
#include "server/policy/body_info.h"
#include "server/policy/replies.h"
#include "server/policy/upstream_errors.h"
#include "server/protocols/s3/s3.h"
#include "server/routes/objects/assembly.h"
#include "server/routes/replies/recorder.h"
#include "server/upstream/reply_fetch.h"

namespace mm::objects {
namespace {

// No credentials hash to this, so no other route finds these entries.
constexpr std::string_view signed_scope = "signature";
constexpr std::size_t assembly_block = 1 * mib;
constexpr std::size_t max_error_size = 64 * kib;

// Upstream looks at the signature before it looks at the conditions.
bool accepts_caller(int status) {
  return status / 100 == 2 || status == 304 || status == 412 || status == 416;
}

// Whether a body may have reached the offset `end`.
bool is_as_announced(const BodyInfo& body, std::uint64_t end, bool is_last) {
  return is_last && body.validators.size ? end == body.range.end : end <= body.range.end;
}

class SignedRead {
 public:
  SignedRead(const RoutedRequest& routed, const Target& target,
             std::shared_ptr<const OpenEntry> copy)
      : routed_(routed), target_(target), copy_(std::move(copy)) {}

  Task<Result<void>> serve() {
    // The job of `run` owns the data folder, so the mirror has nothing to keep from it.
    const bool is_owner = services_.settings.role == Role::job;
    if (services_.settings.offline) {
      if (!copy_ || !is_owner) co_return offline_error();
      co_return co_await send_copy(Outcome::hit);
    }
    Outgoing request = request_to_pass(context_, routed_.url, services_.settings.upstream);
    const bool may_be_current = copy_ && !copy_->entry.is_overwritten();
    const std::string etag = may_be_current ? copy_->entry.version.description.upstream_etag : "";
    const bool asks_too = !etag.empty() && !request.headers.has("If-None-Match") &&
                          !request.headers.has("If-Modified-Since");
    if (asks_too) request.headers.add("If-None-Match", etag);
    Exchange exchange(co_await this_executor(), services_.upstream_config, request);
    const Result<UpstreamHead> head = co_await exchange.head(timeout_);
    const int status = head ? head->status : 502;
    if (copy_ && target_.pin &&
        (accepts_caller(status) || (is_owner && (status == 404 || status >= 500))))
      co_return co_await send_copy(Outcome::hit);
    if (!head) co_return head.error();
    const UpstreamResponse answer{.url = target_.url, .head = *head, .asked = target_.url};
    if (asks_too && status == 304) {
      if (confirms(answer, copy_->entry.version.description))
        co_return co_await send_copy(Outcome::revalidated);
      copy_.reset();
      co_return co_await serve();
    }
    co_return co_await follow(exchange, answer);
  }

 private:
  // For a response that no stored copy stands in for.
  Task<Result<void>> follow(Exchange& exchange, const UpstreamResponse& answer) {
    const int status = answer.head.status;
    if (target_.pin && (status == 404 || status == 412))
      co_return status == 404 ? failure_of(answer) : has_changed();
    if (status != 200 && status != 206) co_return co_await pass_refusal(exchange, answer.head);
    const Result<BodyInfo> body = body_info_of(answer, target_.key);
    const Result<void> fits = body ? check_against_pin(*body) : body.error();
    if (!fits) co_return fits;
    if (context_.request.is_head()) co_return co_await pass_head(exchange, answer.head);
    if (has_policy_ && !body->whole) {
      co_return not_judged("it is a private object that is read in ranges and is not stored",
                           R"(read it in one piece first, or add its URL to "except")");
    }
    co_return co_await assemble(exchange, answer, *body);
  }

  Task<Result<void>> send_copy(Outcome outcome) {
    if (!context_.request.is_head()) {
      const Result<void> allowed =
          co_await services_.mirror.policy().check_file(context_, target_, *copy_);
      if (!allowed) co_return allowed;
    }
    context_.outcome = outcome;
    services_.mirror.memory_cache().note_hit(*copy_, wall_time());
    co_return co_await send_stored(context_, *copy_);
  }

  [[nodiscard]] Error has_changed() const {
    return {Errc::wrong_bytes,
            fmt::format("{} is no longer the object that the map pins", target_.key),
            "restore the object, or remove its pin and record again"};
  }

  // The hash can be checked only when all ranges have come, so until then the ETag stands for it.
  [[nodiscard]] Result<void> check_against_pin(const BodyInfo& body) const {
    if (!target_.pin) return {};
    const Mapping& mapping = *target_.mapping;
    const std::string_view etag = mapping.headers.get("ETag");
    if ((mapping.size && body.validators.size && mapping.size != body.validators.size) ||
        (!etag.empty() && etag != body.validators.etag))
      return has_changed();
    if (body.whole || !etag.empty()) return {};
    return Error{
        Errc::wrong_bytes,
        "a range of a private object can be checked only by its ETag, which the mapping lacks",
        "remove the mapping, and record again"};
  }

  // Returns true if the lock now holds the response.
  Task<Result<bool>> record(Document reply) {
    if (services_.recorder == nullptr || has_secret_query(routed_.url.str())) co_return false;
    context_.is_listed = false;
    RecordedReply recorded =
        capture(reply_key("GET", routed_.url, context_.request.headers, ""), reply).reply;
    const Result<void> added =
        co_await services_.disk.run(&Recorder::add, *services_.recorder, recorded);
    co_return added ? Result<bool>(true) : added.error();
  }

  [[nodiscard]] Headers fields_of(const UpstreamHead& head) const {
    return fields_for_client(head.headers, routed_.url, routed_.forwarding());
  }

  Task<Result<void>> pass_head(Exchange& exchange, const UpstreamHead& head) {
    context_.outcome = Outcome::miss;
    // A bucket has no bytes to pin.
    if (!head.headers.has("ETag")) {
      context_.outcome = Outcome::passed;
      Document reply{head.status, head.headers};
      const Result<bool> recorded = co_await record(std::move(reply));
      if (!recorded) co_return recorded.error();
    }
    const Headers fields = fields_of(head);
    co_return co_await pass_response(context_, exchange, head, fields, timeout_);
  }

  Task<Result<void>> pass_refusal(Exchange& exchange, const UpstreamHead& head) {
    context_.outcome = Outcome::passed;
    Response response{.status = head.status, .headers = fields_of(head)};
    for (bool has_more = true; has_more && response.body.size() < max_error_size;) {
      const Result<std::string_view> piece = co_await exchange.read(timeout_);
      if (!piece) co_return piece.error();
      response.body += *piece;
      has_more = !piece->empty();
    }
    if (!accepts_caller(head.status) && !is_passing_failure(head.status) && !target_.pin) {
      Document reply{head.status, head.headers, s3::bare_error(response.body)};
      const Result<bool> recorded = co_await record(std::move(reply));
      if (!recorded) co_return recorded.error();
    }
    co_await send(context_.client, response);
    co_return Result<void>();
  }

  [[nodiscard]] std::shared_ptr<Assembly> assembly_for(const UpstreamResponse& answer,
                                                       const Validators& validators) const {
    const ResponseMeta about{
        .etag = validators.etag,
        .last_modified = parse_http_date(validators.last_modified).value_or(Time()),
        .headers = s3::adapter().kept_headers(target_.url, answer),
        .source = target_.key,
        .upstream_etag = validators.etag,
        .upstream_last_modified = validators.last_modified};
    const NewVersion version{
        .auth_scope = std::string(signed_scope),
        .version = {.key = target_.key, .visibility = Visibility::accepted, .description = about}};
    auto fresh = std::make_shared<Assembly>(services_.store, version, validators.size, target_.pin);
    if (!is_strong_etag(validators.etag) || !validators.size) return fresh;
    const std::string name = fmt::format("{} {} {} {}", validators.etag, validators.last_modified,
                                         *validators.size, target_.pin.value_or(Sha256()).hex());
    return services_.assemblies.join(target_.key, name, std::move(fresh));
  }

  // Each block goes out after it has been added, so the block that completes a pinned object waits
  // for the hash. A pinned object that comes whole is sent only from the store.
  Task<Result<void>> assemble(Exchange& exchange, const UpstreamResponse& answer,
                              const BodyInfo& body) {
    const std::shared_ptr<Assembly> assembly = assembly_for(answer, body.validators);
    const bool is_checked = target_.pin || has_policy_;
    const bool waits = is_checked && body.whole;
    const std::string fields = fields_of(answer.head).wire();
    const std::optional<std::uint64_t> length =
        body.validators.size ? std::optional(body.range.size()) : std::nullopt;
    context_.outcome = Outcome::miss;
    std::string block;
    std::uint64_t offset = body.range.begin;
    for (bool is_last = false, is_there = true; !is_last && is_there;) {
      const Result<std::string_view> piece = co_await exchange.read(timeout_);
      if (!piece) co_return piece.error();
      block += *piece;
      is_last = piece->empty();
      const std::uint64_t end = offset + block.size();
      if (!is_as_announced(body, end, is_last))
        co_return Error{Errc::broken_off, target_.key + " sent other bytes than it announced",
                        "try again"};
      if (!is_last && (block.size() < assembly_block || end == body.range.end)) continue;
      const Result<std::optional<Sha256>> added =
          co_await services_.disk.run(&Assembly::add, *assembly, offset, block, is_last);
      if (!added && is_checked) co_return added.error();
      if (added) context_.sha256 = *added;
      if (!waits && context_.client.status() == 0)
        context_.client.begin({.status = answer.head.status, .fields = fields, .length = length});
      Task<bool> sending = waits ? keep_alive(context_, std::nullopt) : send_block(block, is_last);
      is_there = co_await std::move(sending);
      offset = end;
      block.clear();
    }
    if (!waits || !context_.sha256) co_return Result<void>();
    co_return co_await send_assembled();
  }

  Task<Result<void>> send_assembled() {
    copy_ = co_await private_copy(services_, target_);
    if (!copy_) co_return evicted_at_once();
    co_return co_await send_copy(Outcome::miss);
  }

  Task<bool> send_block(std::string_view block, bool is_last) {
    return is_last ? context_.client.finish(block) : context_.client.write(block);
  }

  const RoutedRequest& routed_;
  const Target& target_;
  std::shared_ptr<const OpenEntry> copy_;
  const Services& services_ = routed_.services;
  RequestContext& context_ = routed_.context;
  const bool has_policy_ = services_.mirror.policy().covers(target_.url);
  const Duration timeout_ = timeout_for_call(services_.settings.upstream);
};

}  // namespace

Task<std::shared_ptr<const OpenEntry>> private_copy(const Services& services,
                                                    const Target& target) {
  MemoryCache& cache = services.mirror.memory_cache();
  if (const std::optional<Sha256>& pin = target.pin) {
    const auto found =
        co_await services.disk.run(&MemoryCache::load_unchecked, cache, target.key, *pin);
    const bool is_own = found && *found &&
                        (*found)->entry.version.visibility == Visibility::accepted &&
                        (*found)->entry.version.description.source == target.key;
    co_return is_own ? *found : nullptr;
  }
  const EntryKey key{target.key, std::string(signed_scope)};
  const Result<Found> found = co_await services.disk.run(&MemoryCache::load, cache, key);
  co_return found ? found->open_entry : nullptr;
}

Task<Result<void>> serve_signed(const RoutedRequest& routed, const Target& target,
                                std::shared_ptr<const OpenEntry> copy) {
  SignedRead read(routed, target, std::move(copy));
  co_return co_await read.serve();
}

}  // namespace mm::objects
