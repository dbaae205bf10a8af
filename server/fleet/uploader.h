#pragma once

#include <condition_variable>

#include "server/fleet/health.h"
#include "server/fleet/url_record.h"
#include "server/store/store.h"

namespace mm {

// Uploads the versions in the upload queue: first the blob, then its URL record. Every call blocks.
// Thread-safe.
class Uploader {
 public:
  Uploader(Bucket& bucket, Store& store, BadBlobs& bad_blobs)
      : bucket_(bucket), store_(store), bad_blobs_(bad_blobs) {}

  // False if no upload was due.
  bool upload_next();
  // Uploads a blob that no URL has yet.
  Result<void> upload_bytes(const Sha256& sha256);
  // Bypasses the queue's order. On success the bucket has the record, and was seen to have the
  // blob.
  Result<void> upload_now(std::int64_t version_id);
  // True if the bucket still has a blob that was uploaded earlier. If not, queues it again.
  Result<bool> confirm(const Sha256& sha256, std::uint64_t size);

  [[nodiscard]] Result<void> state() const { return health_.state(); }
  void mute() { health_.mute(); }

 private:
  enum class BlobLocation : std::uint8_t { there, nowhere };

  bool take(const Sha256& sha256);
  void wait_and_take(const Sha256& sha256);
  void release(const Sha256& sha256);
  Result<void> upload_and_count(const upload_queue::QueuedUpload& queued);
  Result<void> upload_queued(const upload_queue::QueuedUpload& queued);
  Result<BlobLocation> place_blob(const Sha256& sha256, std::uint64_t size);

  Bucket& bucket_;
  Store& store_;
  BadBlobs& bad_blobs_;
  Health health_{"uploading"};
  std::atomic<int> failures_in_a_row_ = 0;
  std::mutex mutex_;
  std::condition_variable released_;
  std::set<Sha256> taken_;  // One thread at a time works on a blob.
};

}  // namespace mm
