#pragma once

#include "server/fleet/replica.h"
#include "server/routes/api/call.h"

// What the admin API does differently when the mirror is one node of a fleet.
namespace mm::api {

// Records a mapping if `is_change` says so. Returns true if it was recorded. Blocks.
Result<bool> record_mapping(const Services& services, const Mapping& mapping,
                            const Replica::Check& is_change);
Result<void> erase_mapping(const Services& services, const Url& url);

// Waits until the mapping's stored files would outlive this node's disk.
Task<Result<void>> upload_files(const Services& services, const Mapping& mapping);

// Null without a bucket. Blocks.
Result<Json> bucket_json(const Services& services);

Task<Result<Response>> collect_in_bucket(const Call& call);
Task<Result<Response>> audit_bucket(const Call& call);

}  // namespace mm::api
