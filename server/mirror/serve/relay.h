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
  Headers withheld;  // The client's fields that upstream does not get.
};

// Returns false, with nothing sent, if upstream's response depends on the withheld fields.
Task<Result<bool>> relay(const RelayContext& relay_context, const FillSpec& spec);

// Continues a 200 whose start was sent from `in_flight` before the store ran out of room.
Task<Result<void>> relay_rest(const RelayContext& relay_context, const FillSpec& spec,
                              const InFlightBody& in_flight);

}  // namespace mm
