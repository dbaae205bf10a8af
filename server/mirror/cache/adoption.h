#pragma once

#include "server/mirror/cache/memory_cache.h"
#include "server/mirror/cache/target.h"

// Giving a target bytes that are stored under another name, where they are known to be its own.
namespace mm {

// False if no other name could have them.
bool may_adopt(const Target& target);

// `found` is what the target has for that auth scope now. False if nothing fits. Blocks.
Result<bool> adopt(Store& store, const Secrets& secrets, const Target& target,
                   const std::string& auth_scope, const Found& found);

}  // namespace mm
