#pragma once

#include "server/mirror/stock.h"
#include "server/mirror/visit.h"

namespace mm {

// Whether send_stored() has stopped at a damaged block, none of which the client has been sent.
bool has_met_damage(const Visit& visit, const Ready& ready);

// Fetches that file again, and goes on with the response if the same bytes have come.
// `credentials` are those of `audience`, or none for everyone.
Task<Result<void>> finish_from_new_copy(Stock& stock, Visit& visit, const Target& target,
                                        const Ready& damaged, const Headers& credentials,
                                        const std::string& audience);

}  // namespace mm
