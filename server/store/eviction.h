#pragma once

#include <functional>
#include <vector>

#include "common/disk.h"
#include "common/sqlite.h"
#include "config/settings.h"

namespace mm::eviction {

struct Usage {
  std::uint64_t blobs = 0;
  std::uint64_t blob_bytes = 0;
  std::uint64_t partial_bytes = 0;
};

Usage usage(Database& database);

// How many bytes must go before `wanted` more fit under both the quota and the floor.
std::uint64_t shortfall(const StoreSettings& limits, const Usage& usage, const DiskSpace& space,
                        std::uint64_t wanted);

// A blob that no mapped key has or has had, or that the bucket keeps.
struct Victim {
  Sha256 sha256;
  std::uint64_t size = 0;
  std::vector<std::string> keys;
};

using IsMapped = std::function<bool(const std::string& key)>;

struct Choice {
  std::vector<Victim> victims;
  std::vector<std::int64_t> mapped;  // The versions that were stepped over.
};

// The least recently used blobs that add up to `bytes`, or all there are. Marked versions are
// not looked at, unless they are safe in a bucket.
Choice choose(Database& database, std::uint64_t bytes, const IsMapped& is_mapped, bool has_bucket);

void mark(Database& database, const std::vector<std::int64_t>& versions);
// Takes the mark off what is no longer mapped, and counts those versions.
std::size_t unmark(Database& database, const IsMapped& is_mapped);

// Removes the rows of the versions that have this blob.
void forget(Database& database, const Sha256& sha256);

std::uint64_t size_of(const std::vector<Victim>& victims);

}  // namespace mm::eviction
