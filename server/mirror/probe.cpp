#include "server/mirror/probe.h"

#include "common/text.h"
#include "server/mirror/reply.h"
#include "server/policy/impostor.h"
#include "server/policy/variance.h"

namespace mm {
namespace {

// The file that the answer speaks of, unless there is reason to doubt it.
std::optional<Identity> identity_in(const Order& order, const Source& source,
                                    const Answer& answer) {
  if (is_redirect(answer.head)) return foretold_by(answer, source.name);
  const Result<Offer> offer = offer_of(answer, source.name);
  const bool says_page = istarts_with(answer.head.headers.get("Content-Type"), "text/html");
  if (!offer || !offer->whole || (says_page && !has_page_name(order.url))) return std::nullopt;
  return offer->identity;
}

bool fits(const Order& order, const Identity& identity) {
  const std::optional<Sha256> announced = identity.announced_sha256();
  const bool has_other_hash = announced && order.sha256 && announced != order.sha256;
  return identity.size.value_or(0) > 0 && !has_other_hash && check_size(order, identity);
}

}  // namespace

Task<Result<bool>> probe(Visit& visit, const Order& order, const Uplink& uplink, Fills& fills,
                         bool needs_own_answer) {
  // The bucket lacks a cold file, and that says nothing about it.
  const Source& source = order.sources.front().is_bucket() && order.sources.size() > 1
                             ? order.sources[1]
                             : order.sources.front();
  const std::string host = host_name_for(order, source);
  if (now() < fills.pauses().end_of(host)) co_return false;
  const Headers no_fields;
  Fetch fetch(uplink);
  const Result<Answer> answer =
      co_await fetch.open(source, Method::head, no_fields, Fetch::Until::foretold);
  if (!answer) co_return false;
  // A wait that is too long is left to the fill's own request, which then fails at once.
  if (answer->head.status >= 400 &&
      retry_after(answer->head.headers, wall_time()) <= uplink.settings.retry_window)
    fills.pauses().note(host, failure_of(*answer));
  const std::optional<Identity> identity = identity_in(order, source, *answer);
  if (!identity || !fits(order, *identity)) co_return false;

  const Description about = describe(order, *answer, *identity, wall_time());
  if (needs_own_answer && varies_by_caller(about.headers)) co_return false;
  const std::optional<std::uint64_t> size = identity->size;
  const std::string fields = fields_of(about, order.sha256, order.visibility);
  fills.note_described(order, about, *identity);
  visit.outcome = Outcome::miss;
  const Result<void> begun =
      begin_reply(visit, std::nullopt, fields,
                  select(visit.request.headers, {about.etag, about.last_modified, size}), size);
  if (!begun) co_return begun.error();
  co_await visit.client.finish("");
  co_return true;
}

}  // namespace mm
