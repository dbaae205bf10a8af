#pragma once

#include "server/mirror/fills.h"
#include "server/mirror/stock.h"
#include "server/mirror/visit.h"

namespace mm {

// The start of a whole file, which a client has had from a draft that then ran out of room.
struct HeadStart {
  std::uint64_t length = 0;
  Sha256 sha256;
  std::optional<std::uint64_t> file_size;  // If the client was told it.
};

struct Relaying {
  Visit& visit;
  Stock& stock;
  const Order& order;
  const Uplink& uplink;
  Pauses& pauses;
  std::optional<HeadStart> head_start;
};

// Streams a file that there is no room to store, under the same checks as a fill. The file is
// read from its start whatever the range, and only this client gets it.
Task<Result<void>> relay(const Relaying& task);

}  // namespace mm
