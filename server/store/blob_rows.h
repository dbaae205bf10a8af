#pragma once

#include <vector>

#include "common/sqlite.h"
#include "server/store/checksums.h"

// What the catalog says of the files under blobs/.
namespace mm::blob_rows {

// Two special values of `verified_at`; with either, the file is hashed before it is served.
// `in_transit` marks a cache file in mid-commit or mid-eviction, to be removed if no version has
// it.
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
// The next batch after `last` of blobs not hashed since `cutoff`, least recently hashed first.
std::vector<Row> due(Database& database, const Row& last, Time cutoff);
// The hashes of the files that should be on disk and start with these two hex digits.
std::vector<Sha256> expected(Database& database, const std::string& prefix);

void put(Database& database, const Sha256& sha256, std::uint64_t size, Time verified_at);
void mark(Database& database, const Sha256& sha256, Time verified_at);
void erase(Database& database, const Sha256& sha256);

// Nothing for a file stored by an older release. Checksums are deleted with the blob's row.
std::optional<BlockChecksums> checksums(Database& database, const Row& row);
void put_checksums(Database& database, const Sha256& sha256, const BlockChecksums& checksums);

// True if the blob has versions, and none of them is public.
bool is_private(Database& database, const Sha256& sha256);
// True if a version of the blob is public.
bool is_public(Database& database, const Sha256& sha256);
// True if a version of the blob was fetched without a caller's credentials.
bool needs_no_credentials(Database& database, const Sha256& sha256);
std::vector<Sha256> all_private(Database& database);

// A version that has the blob.
struct Holder {
  std::string key;
  std::optional<std::string> auth_scope;  // Of the version's entry; unset for an old version.
  bool was_mapped = false;
};

std::vector<Holder> holders(Database& database, const Sha256& sha256);

}  // namespace mm::blob_rows
