#pragma once

#include "server/mirror/check/findings_cache.h"
#include "server/mirror/check/judgement.h"
#include "server/mirror/serve/miss_handler.h"

namespace mm {

// Applies the map's policy to what is about to be sent. It gathers the facts, and judgement.h
// decides. Each check passes at once if the map has no policy.
class PolicyCheck {
 public:
  PolicyCheck(const MissHandler::Dependencies& parts, Store& store, const LiveMap& map)
      : parts_(parts), store_(store), map_(map), findings_(parts.disk) {}

  // Whether the map has a policy that does not except this URL.
  [[nodiscard]] bool covers(const Url& url) const;

  // Refuses a file whose repository settles the matter, so that it need not be downloaded.
  Task<Result<void>> check_source(RequestContext& context, const Target& target);
  Task<Result<void>> check_file(RequestContext& context, const Target& target,
                                const OpenEntry& file);
  // For a file that was asked for by its hash.
  Task<Result<void>> check_blob(RequestContext& context, const OpenEntry& file);
  // For a body that is not in the store, such as that of a recorded reply.
  Task<Result<void>> check_body(RequestContext& context, const Url& url, const Headers& fields,
                                const std::string& body);

 private:
  // Where some bytes come from.
  struct Origin {
    std::string name;
    std::vector<Resource> revisions;
  };
  // `kept` are the stored fields of the file, if it is stored.
  static Origin origin_of(const Target& target, const Headers& kept);
  [[nodiscard]] std::shared_ptr<const ModelPolicy> policy() const;

  Task<Result<void>> check_stored(RequestContext& context, const Origin& origin,
                                  const OpenEntry& file);
  Task<Result<std::vector<HubLicences>>> hub_licences(RequestContext& context,
                                                      const ModelPolicy& rules,
                                                      const Origin& origin);
  Task<Result<std::vector<std::string>>> licences_at(RequestContext& context, Resource revision);

  const MissHandler::Dependencies& parts_;
  Store& store_;
  const LiveMap& map_;
  FindingsCache findings_;
  std::mutex mutex_;
  std::map<Sha256, std::vector<std::string>> licences_;  // By the hash of a description.
};

}  // namespace mm
