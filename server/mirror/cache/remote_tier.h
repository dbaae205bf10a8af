#pragma once

#include "common/task.h"
#include "server/mirror/fill/fill_spec.h"

namespace mm {

// The second cache tier, a bucket behind the local store. Declares only what a miss needs.
class RemoteTier {
 public:
  virtual ~RemoteTier() = default;

  // Copies the bucket's metadata for an uncached target into the catalog. Without `may_ask`, uses
  // only what was copied before. Returns true if the bucket has the entry's bytes. Fails only for a
  // mapping whose hash the fleet may know and this node does not.
  virtual Task<Result<bool>> look_up_remote(const Target& target, bool may_ask) = 0;

  // The versions that any node may have served under the key. A removed one has size `open_end`.
  virtual Task<std::vector<Entry>> versions_of(const std::string& key) = 0;
  // The bucket's source for these bytes. Empty while asking the bucket is pointless.
  [[nodiscard]] virtual std::optional<Source> source_of(const Sha256& sha256) = 0;
  // Records that the bucket failed as a source for this fill. Blocks.
  virtual Result<void> note_failure(const FillSpec& spec, const Error& error) = 0;
  [[nodiscard]] virtual Result<void> health() const = 0;
};

}  // namespace mm
