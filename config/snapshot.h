#pragma once

#include <nlohmann/json_fwd.hpp>

#include "config/mapping.h"
#include "server/protocols/adapters.h"

namespace mm {

// A snapshot maps a revision of a repository, and with it all that is under its commit. Its URL is
// that of the revision's description, and its source is the description of the commit.
Mapping snapshot_of(const Resource& revision, std::string_view commit);

// {"commit", "include"?, "note"?}. The commit may be left out only beside a "url", as the admin API
// has it; the server then looks it up.
Result<Mapping> read_snapshot(std::string_view name, const nlohmann::json& object, bool has_url);

// What a mapping is called in a map: its URL, or its revision's name.
std::string name_of(const Mapping& mapping);
// The URL under which the mapping of that name is found.
Result<Url> url_named(std::string_view name);

// Those of the files that the snapshot's "include" selects for fetching ahead.
std::vector<std::string> included_among(const Mapping& snapshot, std::vector<std::string> files);

}  // namespace mm
