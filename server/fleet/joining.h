#pragma once

#include "config/mapping_table.h"
#include "server/bucket/bucket.h"
#include "server/store/store.h"

// What a node and the bucket settle before they work together. Every call blocks.
namespace mm {

struct Terms {
  std::string fleet;   // Its id. Empty if a node that only reads has come first.
  std::string secret;  // What every node that writes has in secret.key.
};

// The first node founds the fleet, on its own secret. One that writes also checks that the store
// honours conditional writes.
Result<Terms> meet(Bucket& bucket, const std::string& own_secret);

// Puts the fleet's secret in the place of the folder's own, and carries over what depends on it:
// sealed mappings, and the keys of mapped URLs that hold secrets.
Result<void> change_secret(Store& store, const MappingTable& map_file, const std::string& from,
                           const std::string& to);

}  // namespace mm
