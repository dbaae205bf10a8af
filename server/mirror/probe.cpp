#include "server/mirror/probe.h"

#include "common/text.h"
#include "server/mirror/reply.h"
#include "server/policy/impostor.h"

namespace mm {
namespace {

bool is_convincing(const Order& order, const Answer& answer, const Offer& offer) {
  const bool says_page = istarts_with(answer.head.headers.get("Content-Type"), "text/html");
  const std::optional<Sha256> announced = offer.identity.checksum.value_or(Checksum()).sha256();
  const bool has_other_hash = announced && order.sha256 && announced != order.sha256;
  return offer.whole && offer.identity.size.value_or(0) > 0 && !has_other_hash &&
         check_size(order, offer.identity) && (!says_page || has_page_name(order.url));
}

}  // namespace

Task<Result<bool>> probe(Visit& visit, const Order& order, const Uplink& uplink) {
  const Source& source = order.sources.front();
  const Headers no_fields;
  Fetch fetch(uplink);
  const Result<Answer> answer = co_await fetch.open(source, Method::head, no_fields);
  if (!answer) co_return false;
  const Result<Offer> offer = offer_of(*answer, source.name);
  if (!offer || !is_convincing(order, *answer, *offer)) co_return false;

  const Description about = describe(order, *answer, offer->identity, wall_time());
  const std::optional<std::uint64_t> size = offer->identity.size;
  const std::string fields = fields_of(about, order.sha256, order.visibility);
  visit.outcome = Outcome::miss;
  const Result<void> begun = begin_reply(
      visit, fields, select(visit.request.headers, {about.etag, about.last_modified, size}), size);
  if (!begun) co_return begun.error();
  co_await visit.client.finish("");
  co_return true;
}

}  // namespace mm
