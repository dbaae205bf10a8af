#pragma once

#include <string>
#include <string_view>

#include "server/policy/known_name.h"
#include "server/routes/api/call.h"

// Known names in the admin API.
namespace mm::api {

Json label_json(const KnownName& known);

// The known name of a key. A reply's is completed from its mapping.
KnownName known_name_in(const EffectiveMap& map, const std::string& key);
KnownName known_name_in(const Services& services, const std::string& key);

// The item with the "label" of its "url".
Json labelled(const Services& services, Json item);

}  // namespace mm::api
