#pragma once

#include <string>
#include <vector>

#include "server/store/store.h"

namespace mm {

struct Purged {
  // A file that stays, because other keys have it or a mapping pins it.
  struct Kept {
    Sha256 sha256;
    std::uint64_t size = 0;
    std::vector<std::string> keys;
  };

  std::uint64_t versions = 0;
  std::uint64_t freed = 0;
  std::vector<Kept> kept;
};

// Forgets all that these keys have had, and removes the files that nothing else needs. Blocks.
Result<Purged> purge(Store& store, const std::vector<std::string>& keys);

// Removes these bytes under every key that has them, mapped or not. Blocks.
Result<void> purge_file(Store& store, const Sha256& sha256);

// Forgets one version of a key, which no job may be getting. With an empty key, it forgets an
// upload. The file goes too unless something else needs it. Blocks.
Result<Purged> purge_version(Store& store, const std::string& key, const Sha256& sha256);

// True if the key is mapped, or has a file that was mapped and this store has no map file.
Result<bool> may_be_mapped_elsewhere(Store& store, const std::string& key);

}  // namespace mm
