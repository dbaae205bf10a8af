#pragma once

#include <array>
#include <cstdint>

#include "server/mirror/serve/request_context.h"

namespace mm {

struct RequestCount {
  std::uint64_t requests = 0;
  std::uint64_t bytes = 0;
};

// By Outcome.
using OutcomeTotals = std::array<RequestCount, static_cast<std::size_t>(Outcome::failed) + 1>;

void count_request(OutcomeTotals& totals, const RequestContext& context);

// The groups of outcomes that people are shown, by the dashboard and by `run` alike.
struct Figures {
  RequestCount hits;    // The bytes were in the store or the bucket.
  RequestCount misses;  // They came from upstream, also by joining another request's fill.
  RequestCount passed;
  RequestCount refused;
  RequestCount failed;
};

Figures figures_of(const OutcomeTotals& totals);

}  // namespace mm
