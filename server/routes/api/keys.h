#pragma once

#include "server/policy/routing.h"
#include "server/policy/secrets.h"

// Lists show URLs with their secrets redacted, and an administrator may pass such a URL back.
namespace mm::api {

bool is_redacted(std::string_view url);
std::string key_for(const Secrets& secrets, const Url& url);
// Finds a mapping by its URL, redacted or not. Null if there is none.
const Mapping* mapping_with_key(const EffectiveMap& map, const Secrets& secrets,
                                std::string_view key);

}  // namespace mm::api
