#pragma once

#include "server/mirror/cache/cache_lookup.h"
#include "server/mirror/fill/in_flight_body.h"
#include "server/mirror/serve/request_context.h"

// A relay streams a file to one client, with the same checks as a fill, when there is no room to
// store the file.
namespace mm {

struct RelayContext {
  RequestContext& context;
  CacheLookup& cache;
  FillRegistry& fills;
  Workers& disk;
  const UpstreamConfig& upstream_config;
  bool verify_first = false;
  bool needs_own_answer = false;  // Reject a response that holds only for anonymous clients.
};

// Returns false, with nothing sent, if `needs_own_answer` rejects upstream's response.
Task<Result<bool>> relay(const RelayContext& relay_context, const FillSpec& spec);

// Continues a 200 whose start was sent from `in_flight` before the store ran out of room.
Task<Result<void>> relay_rest(const RelayContext& relay_context, const FillSpec& spec,
                              const InFlightBody& in_flight);

}  // namespace mm
