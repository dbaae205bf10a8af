#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "config/url_map.h"
#include "server/policy/dependents.h"

namespace mm {

// What a job has asked its mirror for.
struct Requested {
  std::set<std::string> urls;               // Redacted.
  std::map<std::string, Sha256> delivered;  // By URL.
  std::set<std::string> revisions;          // Names of snapshots.
  std::set<std::string> replies;            // By name.
};

// What the requested files lead to, as far as their stored copies tell.
struct References {
  Manifests manifests;
  std::set<std::string> companions;  // URLs.
};

// The pointers point into a map.
struct MapEntries {
  Mappings mappings;
  std::vector<const RecordedReply*> replies;

  [[nodiscard]] std::size_t size() const { return mappings.size() + replies.size(); }
};

// The entries that the same job can do without. A client does not ask for what it has already, so
// an entry also counts as used if a used one leads to it. In doubt, it counts as used.
MapEntries unused_entries(const UrlMap& map, const Requested& requested,
                          const References& references);

}  // namespace mm
