#pragma once

#include "common/task.h"
#include "server/mirror/fill/fill_spec.h"

namespace mm {

// The bucket of which the store is a cache, as far as a miss has to do with it.
class RemoteTier {
 public:
  virtual ~RemoteTier() = default;

  // Copies into the catalog what the bucket knows of a target that is not stored, or without
  // `may_ask` goes by what was copied before. True if its entry's bytes are there. It fails only
  // for a mapping whose hash the fleet may know and this node does not.
  virtual Task<Result<bool>> look_up_remote(const Target& target, bool may_ask) = 0;

  // What any node may have served under the key. The size of one that is gone is `open_end`.
  virtual Task<std::vector<Entry>> versions_of(const std::string& key) = 0;
  // Where these bytes would be. Nothing while asking is pointless.
  [[nodiscard]] virtual std::optional<Source> source_of(const Sha256& sha256) = 0;
  // That source has failed a fill. Blocks.
  virtual Result<void> note_failure(const FillSpec& spec, const Error& error) = 0;
  [[nodiscard]] virtual Result<void> health() const = 0;
};

}  // namespace mm
