#pragma once

#include "server/fleet/replica.h"

namespace mm {

// The hash that the fleet requires for each mapped key: the first hash that any node claimed,
// unless the ledger has replaced it. Every call blocks.
class Claims {
 public:
  Claims(Bucket& bucket, Store& store, const Secrets& secrets, const LiveMap& map, Replica& replica)
      : bucket_(bucket), store_(store), secrets_(secrets), map_(map), replica_(replica) {}

  // Learns and returns the fleet's hash, or nothing if the key has none. Errc::forbidden if this
  // node cannot tell.
  Result<std::optional<Sha256>> fetch_claim(const std::string& key);
  // Errc::conflict if another hash was claimed first; this node then learns that hash.
  Result<void> claim(const std::string& key, const Sha256& sha256);
  // Reconciles with the fleet the hashes that were learned locally, from a pin or before joining.
  Result<void> settle();
  [[nodiscard]] Result<std::size_t> waiting() const;

 private:
  struct UnsettledKey {
    std::string key;
    Sha256 own;
    bool is_pinned = false;
  };

  // The fleet's hash, or nothing if it has none. If the key is unclaimed, claims `proposal`.
  Result<std::optional<Sha256>> agreed_hash(const std::string& key,
                                            const std::optional<Sha256>& proposal);
  Result<std::optional<layout::Document>> former_claim(const std::string& key);
  [[nodiscard]] bool can_share(const std::string& key) const;
  Result<void> learn_first(const std::string& key, const Sha256& sha256);
  [[nodiscard]] Result<std::vector<UnsettledKey>> unsettled_keys() const;
  Result<void> settle(const UnsettledKey& question);
  [[nodiscard]] bool is_added(const std::string& key) const;
  [[nodiscard]] bool is_pinned(const std::string& key, const Sha256& sha256) const;

  Bucket& bucket_;
  Store& store_;
  const Secrets& secrets_;
  const LiveMap& map_;
  Replica& replica_;
};

}  // namespace mm
