#pragma once

#include <vector>

#include "config/mapping.h"

namespace mm {

// A lock has one mapping for a repository's revision, and one for each file that was used of its
// commit.
struct FilePins {
  std::vector<const Mapping*> mappings;
  // True if another snapshot has the same commit, and needs these pins too.
  bool are_shared = false;
};

FilePins file_pins_of(const Mapping& snapshot, const std::vector<const Mapping*>& mappings);

}  // namespace mm
