#pragma once

#include "common/sqlite.h"

// Under which keys stored bytes are known, and what is stored beside them.
namespace mm::places {

struct Place {
  std::string key;
  bool is_current = false;
  Time fetched_at;
};

// Among the keys that have had these bytes: `key` if it is given, else the latest that still does.
std::optional<Place> of(Database& database, const Sha256& sha256, const std::string& key);

// What `key` has now if `place` is current, and else what it had nearest to that time.
std::optional<Sha256> contemporary(Database& database, const Place& place, const std::string& key);

}  // namespace mm::places
