#pragma once

#include <vector>

#include "common/sqlite.h"
#include "server/store/records.h"

// Queries on what each key has, and has had.
namespace mm::versions {

KeyRecord record_of_key(Database& database, const EntryKey& key);
std::optional<Version> with_id(Database& database, std::int64_t id);

// The entry for the same key and auth scope in another job scope.
struct Neighbour {
  Entry entry;
  std::string scope;
  bool is_held = false;  // True if the entry has the hash that was learned in that scope.
};
// Entries with `is_held` come first, oldest first.
std::vector<Neighbour> in_other_scopes(Database& database, const EntryKey& key);

// A version with these bytes that anyone who knows `key` may read, preferably one of `key`.
std::optional<Version> readable(Database& database, const Sha256& sha256, const std::string& key);

// A version of the key with these bytes. It is private only if none is public.
std::optional<Version> with_hash(Database& database, const std::string& key, const Sha256& sha256);
// Some keys with this prefix that have a stored version, public or not. The latest used are first.
std::vector<std::string> stored_keys(Database& database, const std::string& prefix, int limit);
// The key under which an auth scope has been given these bytes.
std::optional<std::string> granted(Database& database, const Sha256& sha256,
                                   const std::string& auth_scope);

// The stored version that upstream is likeliest to confirm for a new auth scope.
std::optional<Version> likeliest(Database& database, const std::string& key);
// The hashes, sizes and ETags that the key has had, stored or not. `checked_at` is when each was
// last served.
std::vector<Entry> history_of(Database& database, const std::string& key);

// Makes the version's hash the key's learned hash, as its HashPolicy allows. False if the key has
// learned another hash.
bool learn(Database& database, const NewVersion& new_version, Time now);
// Makes the version the entry for its auth scope. False, changing nothing, if the key has learned
// another hash.
bool insert(Database& database, const NewVersion& new_version, Time now);

void revoke(Database& database, const EntryKey& key);

void note_accesses(Database& database, const std::vector<AccessRecord>& uses);

// The hashes of the key's stored versions. The one that was used last comes first.
std::vector<Sha256> stored_hashes(Database& database, const std::string& key);

}  // namespace mm::versions
