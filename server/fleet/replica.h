#pragma once

#include "server/fleet/health.h"
#include "server/fleet/ledger.h"
#include "server/mirror/map/live_map.h"
#include "server/store/store.h"

namespace mm {

// Applies the ledger to this node: the mappings added through the API, the holds (hashes that
// override first claims), the removed URLs, and the blobs to upload again. Every call blocks.
class Replica {
 public:
  Replica(Bucket& bucket, Store& store, const Secrets& secrets, LiveMap& map, BadBlobs& bad_blobs);

  // Catches up with the ledger, and adds to it the mappings that only this data folder has.
  Result<void> resume(const std::string& fleet, bool is_secret_shared);
  // Whether other nodes redact a URL's secrets as this one does.
  [[nodiscard]] bool is_secret_shared() const { return is_secret_shared_; }

  // A Check sees the fleet's current map. It returns false if there is nothing to change, or an
  // error to refuse. put() returns whether the map changed.
  using Check = std::function<Result<bool>(const EffectiveMap& map)>;
  Result<bool> put(const Mapping& mapping, const Check& is_change);
  Result<void> erase(const Url& url);
  // Erases the mapping, unless another has replaced it.
  Result<void> withdraw(const Mapping& mapping);
  // Makes `sha256` the key's required hash, overriding the first claim, if `is_wanted` is still
  // true once this node has caught up.
  Result<void> hold(const std::string& key, const Sha256& sha256,
                    const std::optional<Sha256>& replaced, const std::function<bool()>& is_wanted);
  // What accepting a set of files changes.
  struct Acceptance {
    struct Hold {
      std::string key;
      Sha256 sha256;
      std::optional<Sha256> replaced;
    };
    std::vector<Hold> holds;
    std::vector<Url> erased;
    std::vector<Mapping> put;
  };
  // Writes all the changes as one ledger entry. On failure, this node restores its old hashes.
  Result<void> accept(const Acceptance& acceptance, const Check& is_change);
  // An id shared by the keys whose holds come from one acceptance. Empty for any other key.
  [[nodiscard]] std::string batch_of(const std::string& key) const;
  // The last hash other than `present` that the fleet required for the key, if any.
  [[nodiscard]] std::optional<Sha256> hash_before(const std::string& key,
                                                  const std::optional<Sha256>& present) const;
  // True if a hold has replaced the hash `from`.
  [[nodiscard]] bool has_moved_on(const std::string& key, const Sha256& from) const;
  [[nodiscard]] std::optional<Sha256> hold_on(const std::string& key) const;
  // Makes the bucket and every node forget an unmapped key.
  Result<void> purge(const std::string& key);
  // Removes what the bucket has under the URL's former key; see Secrets::former_key.
  Result<void> purge_former(const Url& url);
  // Asks the nodes that have this blob to upload it again.
  Result<void> request_repair(const Sha256& sha256);

  [[nodiscard]] Ledger& ledger() { return ledger_; }

 private:
  Result<void> apply(const membership::LedgerCopy& changes);
  Result<void> apply_mapping(const std::string& name, const std::string& value,
                             LiveMap::Amendment& amendment) const;
  Result<void> mend(const std::string& value);
  Result<Ledger::Values> hold_for(const Mapping& mapping);
  Result<void> offer_own_mappings();
  void take_back(const std::string& key, const Sha256& sha256);
  [[nodiscard]] std::string name_for(const Url& url) const;
  [[nodiscard]] std::string hold_name(const std::string& key) const;
  [[nodiscard]] std::string name_in_ledger(const std::string& name) const;
  void note_former_names(const Ledger::Values& values);
  [[nodiscard]] Result<std::string> value_for(const Mapping& mapping) const;

  Bucket& bucket_;
  Store& store_;
  const Secrets& secrets_;
  LiveMap& map_;
  BadBlobs& bad_blobs_;
  Ledger ledger_;
  bool is_first_reading_ = false;
  std::atomic<bool> is_secret_shared_ = false;
  // From a value's present name to the name that an older node gave it, by a former key. The old
  // name stays in use, so that there is still one value, also for read-only nodes.
  std::map<std::string, std::string> former_names_;
  mutable std::mutex names_mutex_;
};

// The hashes that the ledger's mappings and holds name.
Result<std::set<Sha256>> hashes_in_ledger(Bucket& bucket);

}  // namespace mm
