#pragma once

#include <vector>

#include "common/sqlite.h"
#include "server/store/records.h"

// Queries on what each key has, and has had.
namespace mm::versions {

KeyRecord record_of_key(Database& database, const EntryKey& key);
std::optional<Version> with_id(Database& database, std::int64_t id);

// What the same auth scope gets for the key in another scope.
struct Neighbour {
  Entry entry;
  std::string scope;
  bool is_held = false;  // It has the hash that was learned there.
};
// Those that are held come first, and of them the oldest.
std::vector<Neighbour> in_other_scopes(Database& database, const EntryKey& key);

// A version with these bytes that anyone who knows `key` may read; its own if there is one.
std::optional<Version> readable(Database& database, const Sha256& sha256, const std::string& key);

// The key under which an auth scope has been given these bytes.
std::optional<std::string> granted(Database& database, const Sha256& sha256,
                                   const std::string& auth_scope);

// The stored version that upstream is likeliest to confirm for a new auth scope.
std::optional<Version> likeliest(Database& database, const std::string& key);
// The hashes, sizes and ETags that the key has had, stored or not. `checked_at` is when each was
// last served.
std::vector<Entry> history_of(Database& database, const std::string& key);

// Holds the key to the version's hash, as far as the filing's HashPolicy says. False if it is held
// to another.
bool learn(Database& database, const NewVersion& new_version, Time now);
// Makes the version its auth scope's entry. False, changing nothing, if the key is held to another
// hash.
bool file(Database& database, const NewVersion& new_version, Time now);

void revoke(Database& database, const EntryKey& key);

void note_uses(Database& database, const std::vector<AccessRecord>& uses);

struct Artifact {
  Version version;
  Time used_at;
  std::uint64_t hits = 0;
  bool current = false;
};

// The versions whose bytes are stored, newest first. The cursor is a version's id.
std::vector<Artifact> list(Database& database, const PageRequest& page);

}  // namespace mm::versions
