#pragma once

#include "server/store/catalog.h"
#include "server/store/eviction.h"

namespace mm::eviction {

// True if the bucket has the blob. Before returning false, it marks the blob as not uploaded.
using IsInBucket = std::function<Result<bool>(const Sha256& sha256, std::uint64_t size)>;

// Like choose(), but picks a mapped file only if the bucket confirms that it has the file now.
// `is_in_bucket` is null without a bucket. Blocks.
Result<Choice> choose_confirmed(Catalog& catalog, std::uint64_t bytes, const IsMapped& is_mapped,
                                const IsInBucket& is_in_bucket);

}  // namespace mm::eviction
