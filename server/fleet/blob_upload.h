#pragma once

#include "server/bucket/bucket.h"
#include "server/store/store.h"

namespace mm {

// S3 takes at most 10,000 parts.
std::uint64_t part_size_for(std::uint64_t file_size);

// Copies a stored file to the bucket, going on from the parts that an earlier call left there.
// The object appears only once every byte has been read again and has that hash. Blocks.
Result<void> upload_blob(Bucket& bucket, Store& store, const Sha256& sha256, const Blob& blob,
                         const std::function<void()>& on_part);

// Drops the parts of an upload that is no longer needed.
Result<void> abandon_upload(Bucket& bucket, Store& store, const Sha256& sha256);

}  // namespace mm
