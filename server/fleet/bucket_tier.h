#pragma once

#include "common/async_event.h"
#include "common/workers.h"
#include "server/fleet/claims.h"
#include "server/fleet/health.h"
#include "server/mirror/cache/remote_tier.h"

namespace mm {

// Finds out for a miss what the bucket has.
class BucketTier final : public RemoteTier {
 public:
  BucketTier(Bucket& bucket, Store& store, const Secrets& secrets, Replica& replica, Claims& claims,
             Health& health, BadBlobs& bad_blobs, Workers& workers)
      : bucket_(bucket),
        store_(store),
        secrets_(secrets),
        replica_(replica),
        claims_(claims),
        health_(health),
        bad_blobs_(bad_blobs),
        workers_(workers) {}

  Task<Result<bool>> look_up_remote(const Target& target, bool may_ask) override;
  Task<std::vector<Entry>> versions_of(const std::string& key) override;
  [[nodiscard]] std::optional<Source> source_of(const Sha256& sha256) override;
  Result<void> note_failure(const FillSpec& spec, const Error& error) override;
  [[nodiscard]] Result<void> health() const override { return health_.state(); }

 private:
  // One question, however many clients wait for its answer.
  struct Flight {
    std::optional<Result<bool>> answer;
    AsyncEvent landed;
  };

  Result<bool> look_up(const Target& target, bool may_ask);
  Result<bool> import(const Target& target, const KeyRecord& known);
  Result<bool> has_arrived(const Target& target, const KeyRecord& known);
  bool is_still_bad(const Sha256& sha256);
  Result<void> note_damage(const FillSpec& spec, const Sha256& sha256, const Error& error);
  Result<void> suspect(const Sha256& sha256, const std::string& etag);

  Bucket& bucket_;
  Store& store_;
  const Secrets& secrets_;
  Replica& replica_;
  Claims& claims_;
  Health& health_;
  BadBlobs& bad_blobs_;
  Workers& workers_;
  std::mutex mutex_;
  std::map<std::string, std::shared_ptr<Flight>> flights_;
};

// For a first fetch, which must not go ahead without the fleet's word.
Error unclaimable(const Error& cause);

}  // namespace mm
