#pragma once

#include <string>

#include "config/settings.h"
#include "server/bucket/bucket.h"

// What is under private/ in the bucket is encrypted with the fleet's key. The bucket has that key
// too, encrypted with each of the credentials that only writers have.
namespace mm {

// What a node that writes brings to the bucket.
struct NodeKeys {
  Role role = Role::server;
  std::string admin_token;  // Empty unless the operator has set it.
  std::string secret;       // From its secret.key.
  std::string fleet_key;    // From an earlier start. May be empty.
};

struct FleetKeys {
  std::string secret;     // Empty if this node cannot have it.
  std::string fleet_key;  // Likewise, and also while the bucket is not sealed yet.
};

// Opens private/secret.json, and first creates or seals it if that falls to this node. A server
// fails without the keys, whereas a job or a command does without them. Blocks.
Result<FleetKeys> obtain_keys(Bucket& bucket, const NodeKeys& node_keys);

// For what cannot be done without them.
Error lacks_fleet_key(std::string_view what);

}  // namespace mm
