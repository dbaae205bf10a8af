#pragma once

#include "common/workers.h"
#include "config/settings.h"
#include "server/mirror/cache/memory_cache.h"
#include "server/mirror/cache/target.h"
#include "server/mirror/fill/fill_registry.h"

namespace mm {

// Looks targets up in the cache without blocking, and starts fills for what is missing.
class CacheLookup {
 public:
  CacheLookup(const Settings& settings, const Secrets& secrets, Store& store, const LiveMap& map,
              Workers& disk, MemoryCache& memory_cache, FillRegistry& fills, RemoteTier* remote)
      : settings_(settings),
        secrets_(secrets),
        store_(store),
        map_(map),
        disk_(disk),
        memory_(memory_cache),
        fills_(fills),
        remote_(remote) {}

  struct LookupResult {
    KeyRecord known;
    std::shared_ptr<const OpenEntry> open_entry;  // Null unless usable for the target.
    std::uint64_t generation = 0;
    bool is_in_bucket = false;  // `known.entry` is usable, and the bucket has its bytes.

    [[nodiscard]] Copy copy() const {
      if (open_entry) return Copy::local;
      return is_in_bucket ? Copy::in_bucket : Copy::none;
    }
    [[nodiscard]] bool has_copy() const { return copy() != Copy::none; }
  };

  // Looks in the local store. Adopts bytes stored under another name if they are the target's.
  Task<Result<LookupResult>> look_up_local(const Target& target, const std::string& auth_scope);
  // Like look_up_local(), but falls back to the bucket.
  Task<Result<LookupResult>> look_up(const Target& target, const std::string& auth_scope);

  // The FillSpec that fetches or revalidates the target with these credentials, given `held`.
  Task<Result<FillSpec>> spec(const Target& target, const LookupResult& held,
                              const Headers& credentials);

  // The FillSpec that restores the entry in `held` from the bucket.
  Result<FillSpec> restoration(const Target& target, const LookupResult& held) const;
  // Joins a running fill, or starts one. Unless `force` is set, starts none if the entry may have
  // changed since the lookup, as when a fill has just ended. The result's fill is then null, and
  // the caller looks up again.
  Result<FillRegistry::Joined> join_or_start(const FillSpec& spec, const LookupResult& held,
                                             bool force);
  // What to tell a client whose fill has failed.
  [[nodiscard]] Error explained(const FillSpec& spec, const Error& error) const;

  // Records a mapping's first hash for a file that cannot be stored, so later fetches must match.
  Task<Result<void>> learn(const NewVersion& new_version);

  [[nodiscard]] Network network() const {
    return settings_.offline ? Network::offline : Network::online;
  }
  [[nodiscard]] bool is_fresh(const Entry& entry, Duration ttl, Time now) const;

  // The hashes that the members of a key's set would be served with, read at one moment.
  struct SetState {
    std::map<std::string, Sha256> hashes;
    bool is_due = false;  // A member is stale or missing, so the others may be out of date too.
  };
  Task<SetState> set_of(const std::string& key);
  // Null if the key's version with this hash is no longer stored.
  Task<Result<std::shared_ptr<const OpenEntry>>> load_version(const std::string& key,
                                                              const Sha256& sha256);
  // Every version that a client may have got under the key, here or from another node.
  Task<std::vector<Entry>> history_of(const std::string& key);

  // Fetches a file unless it is stored, and returns once it is durable. Tries without credentials
  // first, then with the mirror's own token, which makes the entry private to that token's users.
  Task<Result<Entry>> ensure(const Target& target);

  // Like ensure(), for the auth scope of these credentials.
  Task<Result<std::shared_ptr<const OpenEntry>>> ensure_for(const Target& target,
                                                            const Headers& credentials);

  // Starts a fill that no client waits for yet. Null if the file is stored, or no fill was started.
  Task<std::shared_ptr<Fill>> prefetch(const Target& target, std::uint64_t most_bytes);

 private:
  Task<Result<Found>> load(const EntryKey& key);
  // Puts the bucket and the parent before the spec's sources. Offline, only the bucket is left.
  [[nodiscard]] Result<FillSpec> routed(Result<FillSpec> spec) const;
  [[nodiscard]] std::vector<FillSpec> specs_for_set(const std::string& key) const;
  void for_each_member(const std::string& key,
                       const std::function<void(const Target&, const KeyRecord&)>& visit) const;
  [[nodiscard]] SetState read_set(const std::string& key) const;
  [[nodiscard]] bool validates(const Url& url) const;

  const Settings& settings_;
  const Secrets& secrets_;
  Store& store_;
  const LiveMap& map_;
  Workers& disk_;
  MemoryCache& memory_;
  FillRegistry& fills_;
  RemoteTier* remote_;  // Null without a bucket.
  const Time started_at_ = wall_time();
};

// How often a request repeats its lookup before it gives up on a store that keeps changing.
constexpr int max_lookups = 4;

Error evicted_at_once();

}  // namespace mm
