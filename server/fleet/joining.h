#pragma once

#include "config/mapping_table.h"
#include "server/bucket/bucket.h"
#include "server/fleet/fleet_key.h"
#include "server/store/store.h"

// What a node and the bucket settle before they work together. Every call blocks.
namespace mm {

struct JoinResult {
  std::string fleet;              // Its id. Empty if a node that only reads has come first.
  std::string secret;             // What this node must have in secret.key.
  bool is_secret_shared = false;  // Else that is the node's own.
  std::string fleet_key;          // Empty unless this node may open private/.
};

// `admin_token` is empty unless the operator has set it.
NodeKeys node_keys_of(const Store& store, Role role, std::string admin_token, std::string secret);

// The first node founds the fleet, on its own secret. One that writes also checks that the store
// honours conditional writes.
Result<JoinResult> join_fleet(Bucket& bucket, const NodeKeys& node_keys);

// A server keeps the fleet's key, so that it can start with a new token and new AWS keys.
Result<void> keep_fleet_key(Store& store, const NodeKeys& node_keys, const std::string& key);

// Puts the fleet's secret in the place of the folder's own, and carries over what depends on it:
// sealed mappings, and the keys of mapped URLs that hold secrets.
Result<void> change_secret(Store& store, const MappingTable& map_file, const std::string& from,
                           const std::string& to);

}  // namespace mm
