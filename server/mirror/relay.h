#pragma once

#include "server/mirror/stock.h"
#include "server/mirror/visit.h"

namespace mm {

// Streams a file that there is no room to store, under the same checks as a fill. The file is
// read from its start whatever the range, and only this client gets it.
Task<Result<void>> relay(Visit& visit, Stock& stock, const Order& order, const Uplink& uplink);

}  // namespace mm
