#pragma once

#include "server/routes/routed_request.h"

namespace mm::objects {

// A signature covers the method and the range, and only upstream can check it. So each signed read
// of a private object goes upstream as it is. If a copy is stored, the request also asks whether
// that is current, and upstream's 304 shows both that and the caller's right to it.

// The private copy that a signed read of the target could get. Null if there is none.
Task<std::shared_ptr<const OpenEntry>> private_copy(const Services& services, const Target& target);

Task<Result<void>> serve_signed(const RoutedRequest& routed, const Target& target,
                                std::shared_ptr<const OpenEntry> copy);

}  // namespace mm::objects
