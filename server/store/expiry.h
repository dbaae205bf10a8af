#pragma once

#include <string>

#include "server/store/store.h"

namespace mm {

// Making entries stale before their time. Both calls block, and leave pinned entries alone.

// The keys from `first` to `last`.
struct KeyRange {
  std::string first;
  std::string last;
};

// Has the entries count as last confirmed no later than `time`.
Result<void> expire(Store& store, const KeyRange& keys, Time time);

// Whether the stored checksum file is known to describe the stored files: it was confirmed after
// they arrived, and nothing was confirmed before `fresh_since`.
Result<bool> are_in_step(Store& store, const std::string& checksum_key, const KeyRange& files,
                         Time fresh_since);

}  // namespace mm
