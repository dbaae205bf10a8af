#pragma once

#include "server/mirror/draft.h"
#include "server/mirror/stock.h"
#include "server/mirror/visit.h"

// Serving a file that there is no room to store, under the rules of a fill. Only this client gets
// it.
namespace mm {

struct Relaying {
  Visit& visit;
  Stock& stock;
  Fills& fills;
  Workers& disk;
  const Uplink& uplink;
  bool verify_first = false;
  bool needs_own_answer = false;  // One that holds for strangers alone will not do.
};

// False if nothing was sent because the answer holds for strangers alone.
Task<Result<bool>> relay(const Relaying& task, const Order& order);

// Goes on with a 200 of which a draft has sent the start before it ran out of room.
Task<Result<void>> relay_rest(const Relaying& task, const Order& order, const Draft& draft);

}  // namespace mm
