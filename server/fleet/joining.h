#pragma once

#include "config/mapping_table.h"
#include "server/bucket/bucket.h"
#include "server/fleet/fleet_key.h"
#include "server/store/store.h"

// Joining a fleet: what a node must agree with the bucket before using it. Every call blocks.
namespace mm {

struct JoinResult {
  std::string fleet;   // The fleet's id. Empty if a read-only node came before any writer.
  std::string secret;  // What this node must have in secret.key.
  bool is_secret_shared = false;  // False if `secret` is the node's own.
  std::string fleet_key;          // Empty unless this node may open private/.
};

// `admin_token` is empty unless the operator has set it.
NodeKeys node_keys_of(const Store& store, Role role, std::string admin_token, std::string secret);

// The first node creates the fleet, with its own secret. A node that writes also checks that the
// object store honours conditional writes.
Result<JoinResult> join_fleet(Bucket& bucket, const NodeKeys& node_keys);

// A server saves the fleet's key, so that it can restart with a new token and new AWS keys.
Result<void> keep_fleet_key(Store& store, const NodeKeys& node_keys, const std::string& key);

// Replaces the data folder's secret with the fleet's, and converts what depends on the secret:
// sealed mappings, and the keys of mapped URLs that contain secrets.
Result<void> change_secret(Store& store, const MappingTable& map_file, const std::string& from,
                           const std::string& to);

}  // namespace mm
