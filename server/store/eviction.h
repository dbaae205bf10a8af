#pragma once

#include <functional>
#include <vector>

#include "common/disk.h"
#include "common/sqlite.h"
#include "config/settings.h"
#include "server/store/catalog.h"

namespace mm::eviction {

struct Usage {
  std::uint64_t blobs = 0;
  std::uint64_t blob_bytes = 0;
  std::uint64_t partial_bytes = 0;
};

Usage usage(Database& database);

// How many bytes must be freed before `wanted` more fit within both `max_size` and `min_free`.
std::uint64_t shortfall(const StoreSettings& limits, const Usage& usage, const DiskSpace& space,
                        std::uint64_t wanted);

// A blob that may be evicted: no mapped key has or has had it, or the bucket has a copy.
struct Victim {
  Sha256 sha256;
  std::uint64_t size = 0;
  std::vector<std::string> keys;
};

using IsMapped = std::function<bool(const std::string& key)>;

struct Choice {
  std::vector<Victim> victims;
  std::vector<std::int64_t> mapped;  // The versions that were skipped because they are mapped.
};

// The least recently used blobs that add up to `bytes`, or all there are. Versions marked as mapped
// are skipped, unless they are safe in a bucket.
Choice choose(Database& database, std::uint64_t bytes, const IsMapped& is_mapped, bool has_bucket);

// True if the bucket has the blob. Before returning false, it marks the blob as not uploaded.
using IsInBucket = std::function<Result<bool>(const Sha256& sha256, std::uint64_t size)>;
// Like choose(), but picks a mapped file only if the bucket confirms that it has the file now.
// `is_in_bucket` is null without a bucket. Blocks.
Result<Choice> choose_confirmed(Catalog& catalog, std::uint64_t bytes, const IsMapped& is_mapped,
                                const IsInBucket& is_in_bucket);

void mark(Database& database, const std::vector<std::int64_t>& versions);
void mark_used_since(Database& database, Time since, const IsMapped& is_mapped);
// Clears the mark of the versions that are no longer mapped, and returns their number.
std::size_t unmark(Database& database, const IsMapped& is_mapped);

// Removes the rows of the versions that have this blob.
void forget(Database& database, const Sha256& sha256);

std::uint64_t size_of(const std::vector<Victim>& victims);

}  // namespace mm::eviction
