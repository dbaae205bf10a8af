#pragma once

#include <string>

#include "config/settings.h"
#include "server/bucket/bucket.h"

// Objects under private/ in the bucket are encrypted with the fleet's key. The bucket stores that
// key too, encrypted with each of the credentials that only writers have.
namespace mm {

// The credentials and keys of a node that writes to the bucket.
struct NodeKeys {
  Role role = Role::server;
  std::string admin_token;  // Empty unless the operator has set it.
  std::string secret;       // From the node's secret.key.
  std::string fleet_key;    // From an earlier start. May be empty.
};

struct FleetKeys {
  std::string secret;     // Empty if this node cannot decrypt it.
  std::string fleet_key;  // Empty in that case too, and until the bucket is sealed.
};

// Opens private/secret.json, first creating or sealing it if this node should. A server fails if it
// cannot get the keys; a job or a command continues without them. Blocks.
Result<FleetKeys> obtain_keys(Bucket& bucket, const NodeKeys& node_keys);

// The error for an operation that needs the fleet's key.
Error lacks_fleet_key(std::string_view what);

}  // namespace mm
