#pragma once

#include "server/mirror/cache/memory_cache.h"
#include "server/mirror/cache/target.h"

// Adoption gives a target bytes stored under another key or scope, if they are known to be its
// file.
namespace mm {

// False if no other key or scope could hold the target's bytes.
bool may_adopt(const Target& target);

// `found` is the target's current lookup result for `auth_scope`. Returns false if no stored file
// fits. Blocks.
Result<bool> adopt(Store& store, const Secrets& secrets, const Target& target,
                   const std::string& auth_scope, const Found& found);

}  // namespace mm
