#pragma once

#include "server/fleet/health.h"
#include "server/fleet/ledger.h"
#include "server/mirror/map/live_map.h"
#include "server/store/store.h"

namespace mm {

// What the ledger's values mean for this node: the mappings that came over the API, the hashes
// that have replaced first claims, the URLs that have been removed, and the blobs that need
// mending. Every call blocks.
class Replica {
 public:
  Replica(Bucket& bucket, Store& store, const Secrets& secrets, LiveMap& map, BadBlobs& bad_blobs);

  // Catches up. Mappings that only this folder has become the fleet's.
  Result<void> resume(const std::string& fleet, bool is_secret_shared);
  // Whether other nodes redact a URL's secrets as this one does.
  [[nodiscard]] bool is_secret_shared() const { return is_secret_shared_; }

  // `is_change` sees the map as the fleet has it at that moment, and may refuse.
  using Check = std::function<Result<bool>(const EffectiveMap& map)>;
  Result<bool> put(const Mapping& mapping, const Check& is_change);
  Result<void> erase(const Url& url);
  // Erases it, unless another has taken its place.
  Result<void> withdraw(const Mapping& mapping);
  // Holds the key to this hash, whatever was claimed first, if that is still wanted once this
  // node has caught up.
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
  // All of it in one entry of the ledger, or else this node goes back to the hashes that it had.
  Result<void> accept(const Acceptance& acceptance, const Check& is_change);
  // Equal for keys whose present holds come from one acceptance. Empty if the hold comes from none.
  [[nodiscard]] std::string batch_of(const std::string& key) const;
  // The last hash other than `present` that the fleet has held the key to.
  [[nodiscard]] std::optional<Sha256> hash_before(const std::string& key,
                                                  const std::optional<Sha256>& present) const;
  // Whether a hold has taken the place of that hash.
  [[nodiscard]] bool has_moved_on(const std::string& key, const Sha256& from) const;
  [[nodiscard]] std::optional<Sha256> hold_on(const std::string& key) const;
  // Has the bucket and every node forget an unmapped key.
  Result<void> purge(const std::string& key);
  // Removes what the bucket has under the URL's former key; see Secrets::former_key.
  Result<void> purge_former(const Url& url);
  // Has the nodes that hold these bytes upload them again.
  Result<void> ask_to_mend(const Sha256& sha256);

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
  // A value that an older node has named by a former key keeps that name, so that it is still one
  // value, also for nodes that only read. By the name that it would get now.
  std::map<std::string, std::string> former_names_;
  mutable std::mutex names_mutex_;
};

// The hashes that the ledger's mappings and holds name.
Result<std::set<Sha256>> hashes_in_ledger(Bucket& bucket);

}  // namespace mm
