#pragma once

#include "server/store/store.h"

namespace mm {

// A file that eviction never touches, and that no URL leads to.
struct Orphan {
  enum class Kind : std::uint8_t {
    replaced,   // A damaged copy of a file that is stored again.
    damaged,    // A damaged copy that may be the only one.
    unclaimed,  // A blob that the catalog has no version of, as after the loss of a catalog.
  };

  Kind kind = Kind::unclaimed;
  Sha256 sha256;
  std::uint64_t size = 0;
};

// These block.
Result<std::vector<Orphan>> damaged_copies(Store& store);
// Under one of blob_prefixes().
Result<std::vector<Orphan>> unclaimed_blobs(Store& store, const std::string& prefix);
// Does nothing to a blob that has come into use since it was listed.
Result<void> remove_orphan(Store& store, const Orphan& orphan);

}  // namespace mm
