#pragma once

#include <functional>
#include <string>
#include <vector>

#include "common/sqlite.h"
#include "server/store/records.h"

// Files that are of use only together, such as a model and its weights.
namespace mm::sets {

// Replaces the recorded companions of `key`.
void record(Database& database, const std::string& key, const std::vector<std::string>& companions);

// Visits `key` and the keys linked to it, directly or through others. All reads during the visit
// see one snapshot of the catalog.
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

// The auth scope of versions that are stored but not served until their set switches to them.
inline const std::string staged = "backstage";

// Makes these versions the public entries of their keys.
void switch_to(Database& database, const std::vector<NewVersion>& new_versions, Time now);

}  // namespace mm::sets
