#pragma once

#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "server/routes/services.h"

namespace mm::api {

// Which stored files are needed by the mirror's own map, by those of the jobs that are running, and
// by those that a caller has sent.
class MapNeeds {
 public:
  // `body` is {"maps": [MAP, …]}.
  static Result<MapNeeds> of(const Services& services, std::string_view body);

  [[nodiscard]] bool has(const std::string& key, const Sha256& sha256) const;

 private:
  explicit MapNeeds(const Services& services) : services_(&services) {}

  const Services* services_;
  eviction::IsMapped is_in_use_;
  std::vector<UrlMap> maps_;
  std::set<std::string> unpinned_keys_;
};

}  // namespace mm::api
