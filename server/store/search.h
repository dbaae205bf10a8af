#pragma once

#include <vector>

#include "common/result.h"
#include "common/sqlite.h"
#include "server/store/records.h"

// Finding stored versions. A search reads the table, since an index of words would slow each fill.
namespace mm::search {

struct Query {
  std::vector<std::string> words;  // Each is in the key, or begins the hash.
  std::string_view rank = "id";    // The column whose highest value comes first.
};

Result<Query> parse_query(std::string_view words, std::string_view sort);

struct Match {
  std::string key;
  Sha256 sha256;
  std::uint64_t size = 0;
  std::string source;
  Time fetched_at;
  Time used_at;
  std::uint64_t hits = 0;
  bool is_current = false;
  bool is_private = false;
  bool is_kept = false;  // It was stored for a map, which may be another process's.
};

struct Page {
  std::vector<Match> matches;
  std::string next;  // Empty on the last page.
};

// Finds only versions whose bytes are stored, and none under a detached key.
Page find(Database& database, Query query, const PageRequest& page);

}  // namespace mm::search
