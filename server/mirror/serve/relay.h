#pragma once

#include "server/mirror/cache/cache_lookup.h"
#include "server/mirror/fill/in_flight_body.h"
#include "server/mirror/serve/request_context.h"

// Serving a file that there is no room to store, under the rules of a fill. Only this client gets
// it.
namespace mm {

struct RelayContext {
  RequestContext& context;
  CacheLookup& cache;
  FillRegistry& fills;
  Workers& disk;
  const UpstreamConfig& upstream_config;
  bool verify_first = false;
  bool needs_own_answer = false;  // One that holds for strangers alone will not do.
};

// False if nothing was sent because the answer holds for strangers alone.
Task<Result<bool>> relay(const RelayContext& task, const FillSpec& spec);

// Goes on with a 200 of which an in-flight body has sent the start before it ran out of room.
Task<Result<void>> relay_rest(const RelayContext& task, const FillSpec& spec,
                              const InFlightBody& in_flight);

}  // namespace mm
