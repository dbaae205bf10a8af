#include "server/routes/outcome_totals.h"

#include <initializer_list>

namespace mm {

void count_request(OutcomeTotals& totals, const RequestContext& context) {
  RequestCount& count = totals[static_cast<std::size_t>(context.outcome)];
  ++count.requests;
  count.bytes += context.client.body_bytes();
}

Figures figures_of(const OutcomeTotals& totals) {
  const auto sum_of = [&](std::initializer_list<Outcome> outcomes) {
    RequestCount sum;
    for (const Outcome outcome : outcomes) {
      sum.requests += totals[static_cast<std::size_t>(outcome)].requests;
      sum.bytes += totals[static_cast<std::size_t>(outcome)].bytes;
    }
    return sum;
  };
  return {.hits = sum_of({Outcome::hit, Outcome::stale, Outcome::revalidated, Outcome::restored}),
          .misses = sum_of({Outcome::miss, Outcome::collapsed, Outcome::relayed}),
          .passed = sum_of({Outcome::passed, Outcome::tunnelled}),
          .refused = sum_of({Outcome::refused}),
          .failed = sum_of({Outcome::failed})};
}

}  // namespace mm
