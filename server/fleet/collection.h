#pragma once

#include <nlohmann/json_fwd.hpp>

#include "config/mapping_table.h"
#include "server/bucket/bucket.h"

namespace mm {

constexpr Duration default_grace = 24h;

struct CollectionRules {
  Duration grace = default_grace;
  bool dry_run = false;
  const MappingTable& mappings;  // Blobs that these pin are kept, whatever the records say.
};

// Removes the blobs that no record or mapping names, and that are older than the grace period.
// Nothing is removed unless every record could be read. Returns the report of `gc`. Blocks.
Result<nlohmann::json> collect_bucket(Bucket& bucket, const CollectionRules& rules);

Result<bool> is_being_collected(Bucket& bucket);

}  // namespace mm
