#pragma once

#include <vector>
#include "common/sqlite.h"

// Under which keys stored bytes are known, and what is stored beside them.
namespace mm::blob_refs {

struct Place {
  std::string key;
  bool is_current = false;
  Time fetched_at;
};

// Among the keys that have had these bytes: `key` if it is given, else the latest that still does.
std::optional<Place> of(Database& database, const Sha256& sha256, const std::string& key);

// What `key` has now if `place` is current, and else what it had nearest to that time.
std::optional<Sha256> contemporary(Database& database, const Place& place, const std::string& key);

// A key that has had some bytes, and the source that gave them to it.
struct Provenance {
  std::string key;
  std::string source;
};
std::vector<Provenance> provenance(Database& database, const Sha256& sha256);

// The keys that start with `prefix` and have had a version.
std::vector<std::string> keys_under(Database& database, const std::string& prefix);

// The keys that contain `text` and have an entry for everyone.
std::vector<std::string> public_keys_with(Database& database, const std::string& text);
bool has_entry(Database& database, const std::string& key);

}  // namespace mm::blob_refs
