#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <set>

#include <map>
#include <optional>
#include "server/mirror/map/table_versions.h"
#include "server/policy/routing.h"
#include "server/policy/secrets.h"
#include "server/store/ban_rows.h"
#include "server/store/store.h"

namespace mm {

// The admin API's id for a mapping, or for anything else that has a key.
std::string id_of_key(std::string_view key);

// The current map. A request takes an immutable snapshot, which later changes do not affect.
class LiveMap {
 public:
  LiveMap(Store& store, const Secrets& secrets, bool is_file_only = false)
      : store_(store), secrets_(secrets), is_file_only_(is_file_only) {}

  [[nodiscard]] std::shared_ptr<const EffectiveMap> current() const;
  // The map that routes clients' requests. A job with its own map gets only that map, though the
  // added mappings still keep their files from eviction.
  [[nodiscard]] std::shared_ptr<const EffectiveMap> for_clients() const;
  // Takes no lock, so that a hit pays nothing for it.
  [[nodiscard]] bool has_policy() const { return has_policy_; }
  [[nodiscard]] bool is_mapped(const std::string& key) const;

  // Fails if a ban covers these bytes, or this key, which may be detached.
  [[nodiscard]] Result<void> check_not_banned(std::string_view key,
                                              const std::optional<Sha256>& sha256) const;

  // Remembers, until the map changes, that `map` does not deny these bytes.
  void note_allowed(const EffectiveMap& map, const Sha256& sha256);
  [[nodiscard]] bool is_known_allowed(const Sha256& sha256) const;

  // The remaining methods block. with_id() finds the mapping whose key has this id_of_key().
  [[nodiscard]] std::optional<Mapping> with_id(const std::string& id);
  Result<void> open(UrlMap file);
  void replace_file(UrlMap file);
  // Puts the catalog's bans in force if they have changed, and removes the files that they cover.
  // Another process, or another node of the fleet, may have changed them.
  Result<void> refresh_bans();
  struct Amendment {
    std::vector<Url> erased;
    std::vector<Mapping> put;
    std::function<void(Database&)> alongside;  // Runs in the same transaction.
  };
  // These are durable on return.
  Result<void> amend(const Amendment& amendment);
  Result<void> put(const Mapping& mapping);
  Result<void> erase(const Url& url);

 private:
  // `changed` are the only URLs whose mappings differ from before, unless it is null.
  void publish(EffectiveMap map, const std::vector<Url>* changed = nullptr);
  void index_ids(const EffectiveMap& map, const std::vector<Url>* changed);

  Store& store_;
  const Secrets& secrets_;
  const bool is_file_only_;
  std::mutex refreshing_;
  ban_rows::Stamp bans_stamp_;  // Of the bans that have been carried out.
  std::mutex changing_;
  TableVersions added_;

  mutable std::mutex mutex_;
  std::shared_ptr<const EffectiveMap> current_;
  std::shared_ptr<const EffectiveMap> for_clients_;
  std::set<std::string> redacted_keys_;
  std::set<Sha256> allowed_hashes_;
  std::atomic<bool> has_policy_ = false;

  std::mutex ids_mutex_;
  std::optional<std::map<std::string, std::string>> urls_by_id_;  // Made when first needed.
};

}  // namespace mm
