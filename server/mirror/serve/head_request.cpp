#include "server/mirror/serve/head_request.h"

#include "common/text.h"
#include "server/mirror/serve/reply.h"
#include "server/policy/content_sniff.h"
#include "server/policy/variance.h"

namespace mm {
namespace {

// The validators in upstream's response to HEAD. Empty if there is reason to doubt the response.
std::optional<Validators> validators_in(const FillSpec& spec, std::string_view source,
                                        const UpstreamResponse& answer) {
  if (is_redirect(answer.head)) return announced_by(answer, source);
  const Result<BodyInfo> body_info = body_info_of(answer, source);
  const bool says_page = istarts_with(answer.head.headers.get("Content-Type"), "text/html");
  if (!body_info || !body_info->whole || (says_page && !has_page_name(spec.url)))
    return std::nullopt;
  return body_info->validators;
}

bool fits(const FillSpec& spec, const Validators& validators) {
  const std::optional<Sha256> announced = validators.announced_sha256();
  const bool has_other_hash = announced && spec.sha256 && announced != spec.sha256;
  return validators.size.value_or(0) > 0 && !has_other_hash && check_size(spec, validators);
}

Task<Result<bool>> reply_from(RequestContext& context, const FillSpec& spec,
                              std::shared_ptr<const SourceResponse> described, FillRegistry& fills,
                              const Headers& withheld) {
  const UpstreamResponse& answer = described->response;
  const std::optional<Validators> validators = validators_in(spec, described->source, answer);
  if (!validators || !fits(spec, *validators)) co_return false;

  const ResponseMeta about = describe(spec, answer, *validators, wall_time());
  if (varies_on(about.headers, withheld) ||
      is_other_variant(about.headers, context.request.headers))
    co_return false;
  const std::optional<std::uint64_t> size = validators->size;
  const std::string fields = fields_of(about, spec.sha256, spec.visibility);
  fills.heads().note_head(spec, described, now());
  fills.note_described(spec, about, *validators);
  context.outcome = Outcome::miss;
  const Result<void> begun =
      begin_reply(context, std::nullopt, fields, select(context, about, size), size);
  if (!begun) co_return begun.error();
  co_await context.client.finish("");
  co_return true;
}

}  // namespace

Task<Result<bool>> head_request(RequestContext& context, const FillSpec& spec,
                                const UpstreamConfig& upstream_config, FillRegistry& fills,
                                const Headers& withheld) {
  // Skip the bucket: a miss there says nothing about whether upstream has the file.
  const Source& source = spec.sources.front().is_bucket() && spec.sources.size() > 1
                             ? spec.sources[1]
                             : spec.sources.front();
  const std::string host = host_name_for(spec, source);
  if (now() < fills.backoff().end_of(host)) co_return false;
  const Headers no_fields;
  Fetch fetch(upstream_config);
  const Result<UpstreamResponse> answer =
      co_await fetch.open(source, Method::head, no_fields, Fetch::Until::announced);
  if (!answer) co_return false;
  // A wait that is too long is left to the fill's own request, which then fails at once.
  if (answer->head.status >= 400 &&
      retry_after(failure_of(*answer), wall_time()) <= upstream_config.settings.retry_window)
    fills.backoff().note(host, failure_of(*answer));
  const auto described =
      std::make_shared<const SourceResponse>(SourceResponse{source.name, *answer});
  co_return co_await reply_from(context, spec, described, fills, withheld);
}

Task<Result<bool>> head_from_fill(RequestContext& context, Fill& fill, FillRegistry& fills,
                                  const Headers& withheld) {
  while (true) {
    const AsyncEvent::Epoch seen = fill.changes().epoch();
    const Fill::State state = fill.state();
    if (state.response)
      co_return co_await reply_from(context, fill.spec(), state.response, fills, withheld);
    if (state.outcome || state.failed_attempt || state.in_flight) co_return false;
    co_await fill.changes().wait(seen);
  }
}

}  // namespace mm
