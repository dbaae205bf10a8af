#pragma once

#include "server/routes/services.h"

namespace mm::api {

// The bytes of a stored version that is small enough to be a reply. Blocks, like the next.
Result<std::string> text_of(const OpenEntry& stored);

// Puts the body of a mapping's reply into the store, if the reply has its own.
Result<void> store_body_of(Store& store, const Mapping& mapping);

}  // namespace mm::api
