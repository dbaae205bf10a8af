#pragma once

#include "server/policy/routing.h"
#include "server/routes/api/call.h"

// Mappings as the admin API shows them. All of this blocks.
namespace mm::api {

Result<Json> view_of(const Services& services, const EffectiveMap& map, const Mapping& mapping);
// The mapping's ETag, which changes with any of its fields. Does not block.
std::string tag_of(const Services& services, Mapping mapping);
Result<Mapping> mapping_with_id(const Call& call);

Result<Response> list_mappings(const Call& call);
Result<Response> get_mapping(const Call& call);

}  // namespace mm::api
