#pragma once

#include <vector>
#include "common/sqlite.h"

// The keys under which a blob is known, and the files stored beside it.
namespace mm::blob_refs {

struct Place {
  std::string key;
  bool is_current = false;
  Time fetched_at;
};

// A key that has had this blob: `key` if given, else preferably the latest key that still has it.
// Nothing if there is no such key.
std::optional<Place> of(Database& database, const Sha256& sha256, const std::string& key);

// The blob that `key` has now if `place` is current, or else had nearest to `place.fetched_at`.
std::optional<Sha256> contemporary(Database& database, const Place& place, const std::string& key);

// A key that has had a blob, and the source from which it was fetched.
struct Provenance {
  std::string key;
  std::string source;
  std::string headers;
};
std::vector<Provenance> provenance(Database& database, const Sha256& sha256);

// The keys that start with `prefix` and have had a version.
std::vector<std::string> keys_under(Database& database, const std::string& prefix);

// The keys that contain `text` and have a public entry.
std::vector<std::string> public_keys_with(Database& database, const std::string& text);
bool has_entry(Database& database, const std::string& key);

}  // namespace mm::blob_refs
