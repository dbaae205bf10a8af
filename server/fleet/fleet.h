#pragma once

#include <list>

#include "common/periodic.h"
#include "server/fleet/bucket_tier.h"
#include "server/fleet/joining.h"
#include "server/fleet/shared_ca.h"
#include "server/fleet/uploader.h"

namespace mm {

// This node's part in a fleet. Nodes know nothing of each other, only of the bucket.
class Fleet {
 public:
  // `ca` is null for a node that uses its own CA.
  Fleet(Bucket& bucket, Store& store, NodeKeys node_keys, const Secrets& secrets, LiveMap& map,
        CaStorage* ca);

  // Takes the result of join_fleet(). A node that has joined before, or is read-only, starts
  // despite a bucket outage and connects later.
  Result<void> open(const Result<JoinResult>& joined);
  // Call after the store's hooks are attached.
  void start();
  // Waits for the upload queue to empty, unless uploads keep failing.
  void finish_uploads(Instant deadline);
  // Makes every later call fail, and ends the background threads.
  void stop();

  struct Status {
    Result<void> bucket;
    Result<void> uploads;
    std::uint64_t waiting = 0;  // Queued versions, plus hashes not yet agreed with the fleet.
  };
  // The calls below block; run them on workers().
  Result<Status> status();
  Result<void> catch_up();
  // Like catch_up(), but also fails unless this node can write to the bucket.
  Result<void> prepare_change();
  Result<std::size_t> audit();
  Result<void> claim(const std::string& key, const Sha256& sha256);
  // Returns once the bucket has the mapping's stored files, other than private ones.
  Result<void> upload_files_of(const Mapping& mapping);
  // True if the bucket has the file, so the local copy may be evicted. Fails if the bucket cannot
  // say.
  Result<bool> has_copy(const Sha256& sha256, std::uint64_t size);

  [[nodiscard]] Workers& workers() { return workers_; }
  [[nodiscard]] Bucket& bucket() { return bucket_; }
  [[nodiscard]] RemoteTier& remote() { return bucket_tier_; }
  [[nodiscard]] Replica& replica() { return replica_; }
  [[nodiscard]] Uploader& uploader() { return uploader_; }
  // Null if the CA is not shared.
  [[nodiscard]] SharedCa* ca() { return ca_.get(); }

 private:
  Result<void> connect(const Result<JoinResult>& joined);
  Result<void> poll();

  Bucket& bucket_;
  Store& store_;
  const NodeKeys node_keys_;
  const Secrets& secrets_;
  std::atomic<bool> is_connected_ = false;
  Health health_{"the bucket"};
  Health settling_{"agreeing on hashes"};
  BadBlobs bad_blobs_;
  Workers workers_{16};  // A separate pool, so that no cache hit waits for the bucket.
  Replica replica_;
  Claims claims_;
  BucketTier bucket_tier_;
  Uploader uploader_;
  std::unique_ptr<SharedCa> ca_;
  std::list<Periodic> periodic_tasks_;
};

}  // namespace mm
