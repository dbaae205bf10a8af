#pragma once

#include "server/store/store.h"

namespace mm {

struct Purged {
  std::uint64_t versions = 0;
  std::uint64_t freed = 0;
};

// Forgets all that a key has had, and removes the files that no other key has. Blocks.
Result<Purged> purge(Store& store, const std::string& key);

}  // namespace mm
