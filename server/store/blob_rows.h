#pragma once

#include <vector>

#include "common/sqlite.h"
#include "server/store/checksums.h"

// What the catalog says of the files under blobs/.
namespace mm::blob_rows {

// Two values of `verified_at` under which a file is hashed before it is served.
// The first marks a cache file on its way in or out: if no version has it, it is to be removed.
constexpr Time in_transit{0ms};
constexpr Time unverified{1ms};

struct Row {
  Sha256 sha256;
  std::uint64_t size = 0;
  Time verified_at;
  bool is_stranded = false;  // In transit, and no version has it.
};

std::optional<Row> find(Database& database, const Sha256& sha256);
std::vector<Row> stranded(Database& database);
// The next few after `last` that have not been hashed since `cutoff`, longest ago first.
std::vector<Row> due(Database& database, const Row& last, Time cutoff);
// The hashes that start with these two hex digits, of the files that should be there.
std::vector<Sha256> expected(Database& database, const std::string& prefix);

void put(Database& database, const Sha256& sha256, std::uint64_t size, Time verified_at);
void mark(Database& database, const Sha256& sha256, Time verified_at);
void erase(Database& database, const Sha256& sha256);

// Nothing for a file that an older release has stored. They go with the blob's row.
std::optional<BlockChecksums> checksums(Database& database, const Row& row);
void put_checksums(Database& database, const Sha256& sha256, const BlockChecksums& checksums);

// Whether there are versions with these bytes, and none of them is for everyone.
bool is_private(Database& database, const Sha256& sha256);
// Whether one of them is.
bool is_public(Database& database, const Sha256& sha256);
// Whether one of them was fetched without a caller's credentials.
bool needs_no_credentials(Database& database, const Sha256& sha256);
std::vector<Sha256> all_private(Database& database);

// A version that has the blob.
struct Holder {
  std::string key;
  std::optional<std::string> auth_scope;  // Who gets it for that key; nobody, if it is history.
  bool was_mapped = false;
};

std::vector<Holder> holders(Database& database, const Sha256& sha256);

}  // namespace mm::blob_rows
