#pragma once

#include "server/mirror/cache/cache_lookup.h"
#include "server/mirror/check/policy_check.h"
#include "server/mirror/serve/miss_handler.h"
#include "server/mirror/serve/request_context.h"

namespace mm {

// Serves files from the store, and fills it with what is missing. An error is for the caller to
// report, unless the response has begun.
class Mirror {
 public:
  Mirror(const Settings& settings, const Secrets& secrets, Store& store, MemoryCache& memory_cache,
         const LiveMap& map, Workers& disk, const UpstreamConfig& upstream_config,
         FillRegistry& fills, RemoteTier* remote)
      : store_(store),
        map_(map),
        cache_(settings, secrets, store, map, disk, memory_cache, fills, remote),
        job_versions_(settings.role),
        parts_{settings, secrets, upstream_config, cache_, memory_cache,
               fills,    disk,    job_versions_},
        policy_(parts_, store, map) {}

  Task<Result<void>> serve(RequestContext& context, const Target& target);

  // Returns false, with nothing sent, unless these bytes are stored as public.
  Task<Result<bool>> serve_public_blob(RequestContext& context, const Sha256& sha256);
  // The URL under which upstream has let this client have these bytes.
  struct Grant {
    Url url;
    std::string auth_scope;
  };
  Task<std::optional<Grant>> grant_of(const RequestContext& context, const Sha256& sha256);

  [[nodiscard]] MemoryCache& memory_cache() { return parts_.memory_cache; }
  [[nodiscard]] CacheLookup& cache() { return cache_; }
  [[nodiscard]] PolicyCheck& policy() { return policy_; }

 private:
  // Under a policy nothing streams. Gives the stored file, which has passed, or null for a HEAD.
  Task<Result<std::shared_ptr<const OpenEntry>>> checked_file(RequestContext& context,
                                                              const Target& target,
                                                              std::shared_ptr<const OpenEntry> hit);
  [[nodiscard]] bool is_plain_hit(const RequestContext& context, const Target& target,
                                  const OpenEntry& open_entry, Time now) const;
  Task<std::vector<Delivery>> history_of(const std::string& key);

  Store& store_;
  const LiveMap& map_;
  CacheLookup cache_;
  JobVersions job_versions_;
  const MissHandler::Dependencies parts_;
  PolicyCheck policy_;
};

}  // namespace mm
