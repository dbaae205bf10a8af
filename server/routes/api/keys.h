#pragma once

#include "server/policy/routing.h"
#include "server/policy/secrets.h"

// Lists show a URL with its secrets redacted, and an administrator may name it so in return.
namespace mm::api {

bool is_redacted(std::string_view url);
std::string key_for(const Secrets& secrets, const Url& url);
// By its URL, redacted or not. Null for none.
const Mapping* mapping_with_key(const EffectiveMap& map, const Secrets& secrets,
                                std::string_view key);

}  // namespace mm::api
