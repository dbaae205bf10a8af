#pragma once

#include <optional>
#include <vector>

#include "server/store/upload_queue.h"

// The versions that the bucket must have before a mapping is acknowledged.
namespace mm::mapped_uploads {

// Both return the ids of the current versions that may be uploaded.
std::vector<std::int64_t> of_key(Database& database, const std::string& key);
std::vector<std::int64_t> of_commit(Database& database, const std::string& commit);

// Nothing unless the version is in the upload queue.
std::optional<upload_queue::QueuedUpload> waiting(Database& database, std::int64_t version_id);

}  // namespace mm::mapped_uploads
