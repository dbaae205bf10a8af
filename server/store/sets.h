#pragma once

#include <functional>
#include <string>
#include <vector>

#include "common/sqlite.h"
#include "server/store/records.h"

// Files that are of use only together, such as a model and its weights.
namespace mm::sets {

// Replaces what the file under `key` was known to name.
void record(Database& database, const std::string& key, const std::vector<std::string>& companions);

// Visits the keys that are tied to this one, directly or through others, and itself. All that is
// read meanwhile is of one moment.
void for_each_member(Database& database, const std::string& key,
                     const std::function<void(const std::string&)>& visit);

struct Stored {
  std::string key;
  Sha256 sha256;
  Time checked_at;
};
// The other members that have a public entry in the same scope.
std::vector<Stored> stored_beside(Database& database, const EntryKey& key);

// Makes them due for revalidation.
void expire(Database& database, const std::vector<std::string>& keys, const std::string& scope);

// A version that is stored for this auth scope is stored, but is nobody's until its set switches.
inline const std::string staged = "backstage";

// Makes these versions everyone's.
void switch_to(Database& database, const std::vector<NewVersion>& new_versions, Time now);

}  // namespace mm::sets
