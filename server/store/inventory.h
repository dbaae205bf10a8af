#pragma once

#include <string>
#include <vector>

#include "common/sqlite.h"

// All that the catalog has, for reports. Each of these reads a whole table.
namespace mm::inventory {

struct Holding {
  std::string key;  // May be detached.
  Sha256 sha256;
  std::uint64_t size = 0;
  Time used_at;
  bool is_on_disk = false;
  bool is_in_bucket = false;
  bool is_current = false;  // Some job gets it under this key.
  bool is_file = false;     // It is not the record that a file is absent.
  bool is_kept = false;     // It was mapped when last looked at, perhaps by a job's own map.
  std::string source;
  std::string redirects;  // Its stored fields if they have a redirect_field, and else empty.
};
std::vector<Holding> holdings(Database& database);

// The versions that have left the store, as far as they are remembered.
std::vector<Holding> former_holdings(Database& database);

// The stored files that no version has, without a key.
std::vector<Holding> unclaimed(Database& database);

// The keys that have a version or a learned hash.
std::vector<std::string> keys(Database& database);

// Whether a key with this prefix leads to a file that is neither on disk nor in the bucket.
bool has_lost_file(Database& database, const std::string& prefix);

}  // namespace mm::inventory
