#pragma once

#include "server/store/catalog.h"
#include "server/store/eviction.h"

namespace mm::eviction {

// When it says no, it has also taken back the note that the blob was uploaded.
using IsInBucket = std::function<Result<bool>(const Sha256& sha256, std::uint64_t size)>;

// Chooses as choose() does, but takes a mapped file only if the bucket says that it has it now.
// `is_in_bucket` is null without a bucket. Blocks.
Result<Choice> choose_confirmed(Catalog& catalog, std::uint64_t bytes, const IsMapped& is_mapped,
                                const IsInBucket& is_in_bucket);

}  // namespace mm::eviction
