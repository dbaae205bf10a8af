#pragma once

#include "server/mirror/fill/fill.h"
#include "server/mirror/fill/fill_context.h"

namespace mm {

// The processes on one data folder fetch a file only once. The others wait for their turn, and then
// find the file stored, or resume what a killed process has left.
struct FillTurn {
  bool is_needless = false;  // The file is stored by now, or nobody waits for it.
  FolderLocks::Lease
      lease;  // Null if the other process has stalled, and the fill goes on beside it.
};

Task<FillTurn> wait_for_turn(FillContext& fill_context, Fill& fill);

}  // namespace mm
