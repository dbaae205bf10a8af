#pragma once

#include <functional>
#include <vector>

#include "server/policy/bans.h"
#include "server/routes/api/call.h"
#include "server/store/traffic.h"

// What the operator's reports are made from. Every function blocks.
namespace mm::api {

// The key that a client would ask for. Empty for an upload, which has none.
std::string key_for_clients(std::string_view key);

// The mappings that are in force.
std::vector<const Mapping*> mappings_in_force(const EffectiveMap& map);

// Every hash that a key has, has had or is pinned to.
Result<std::vector<KnownFile>> known_files(const Services& services);

// All that jobs have asked for, as far back as ?since= says. The latest comes first.
Result<std::vector<traffic::Item>> all_traffic(const Call& call);

// Reads what an operator has named. A secret in it is concealed, as in the keys.
Result<Selector> selector_for(const Services& services, std::string_view text);

// The part of a list that ?cursor= and ?limit= ask for, with the list's "total".
Result<Json> page_of_list(const Call& call, std::size_t total,
                          const std::function<Json(std::size_t at)>& item_at);

}  // namespace mm::api
