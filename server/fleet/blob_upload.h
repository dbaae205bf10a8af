#pragma once

#include "server/bucket/bucket.h"
#include "server/store/store.h"

namespace mm {

// S3 takes at most 10,000 parts.
std::uint64_t part_size_for(std::uint64_t file_size);

// Uploads a stored file, resuming from the parts that an earlier call left in the bucket. The
// object appears only once the whole file has been reread and matches `sha256`. Blocks.
Result<void> upload_blob(Bucket& bucket, Store& store, const Sha256& sha256, const Blob& blob,
                         const std::function<void()>& on_part);

// Drops the parts of an upload that is no longer needed.
Result<void> abandon_upload(Bucket& bucket, Store& store, const Sha256& sha256);

}  // namespace mm
