#pragma once

#include <string>
#include <vector>

#include "common/sqlite.h"
#include "server/store/records.h"

// Files that are of use only together, such as a model and its weights.
namespace mm::sets {

// Replaces what the file under `key` was known to name.
void record(Database& database, const std::string& key, const std::vector<std::string>& companions);

// The public entries that are tied to this key, directly or through others, and its own.
std::vector<Entry> members(Database& database, const std::string& key);

// Makes them due for revalidation.
void expire(Database& database, const std::vector<std::string>& keys);

// A version that is filed for this audience is stored, but is nobody's until its set switches.
inline const std::string backstage = "backstage";

// Makes these versions everyone's.
void switch_to(Database& database, const std::vector<Version>& versions, Time now);

}  // namespace mm::sets
