#pragma once

#include "server/fleet/replica.h"

namespace mm {

// The hash that the fleet holds each mapped key to: the first that any node claimed, unless the
// ledger has replaced it. Every call blocks.
class Claims {
 public:
  Claims(Bucket& bucket, Store& store, const Secrets& secrets, const LiveMap& map, Replica& replica)
      : bucket_(bucket), store_(store), secrets_(secrets), map_(map), replica_(replica) {}

  // Learns the fleet's hash, if it has one.
  Result<std::optional<Sha256>> recall(const std::string& key);
  // Errc::conflict if another hash came first, which has then been learned.
  Result<void> claim(const std::string& key, const Sha256& sha256);
  // Squares with the fleet what was learned without asking it, from a pin or before joining.
  Result<void> settle();

 private:
  // With a proposal, that is claimed if nothing has been.
  Result<std::optional<Sha256>> agreed_hash(const std::string& key,
                                            const std::optional<Sha256>& proposal);
  Result<void> learn_first(const std::string& key, const Sha256& sha256);
  Result<void> settle(const std::string& key);
  [[nodiscard]] bool is_pinned(const std::string& key, const Sha256& sha256) const;

  Bucket& bucket_;
  Store& store_;
  const Secrets& secrets_;
  const LiveMap& map_;
  Replica& replica_;
};

}  // namespace mm
