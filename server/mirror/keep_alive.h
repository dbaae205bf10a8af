#pragma once

#include "common/wakeup.h"
#include "server/mirror/visit.h"

// Keeps a client from timing out while its response may not begin, and notices when it has gone.
// Each returns false then.
namespace mm {

// Gives the client a sign of life, if one is due.
Task<bool> keep_alive(Visit& visit, std::optional<ExpectedHead> expected);

// Wakeup::wait(), which may also return early for such a sign.
Task<bool> wait_alive(Visit& visit, Wakeup& wakeup, Wakeup::Epoch seen, Instant deadline,
                      std::optional<ExpectedHead> expected);

Task<bool> sleep_alive(Visit& visit, Instant until, std::optional<ExpectedHead> expected);

}  // namespace mm
