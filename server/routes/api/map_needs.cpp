#include "server/routes/api/map_needs.h"

#include <algorithm>
#include <memory>
#include <optional>
#include <utility>

#include "common/json.h"
#include "server/mirror/map/other_maps.h"
#include "server/protocols/adapters.h"
#include "server/store/records.h"

namespace mm::api {

Result<MapNeeds> MapNeeds::of(const Services& services, std::string_view body) {
  const nlohmann::json request = json_or_null(body);
  const nlohmann::json& documents = member_in(request, "maps");
  if (!documents.is_array() || documents.empty())
    return invalid("the body has no maps", R"(send {"maps": [MAP]}, or no body)");
  Result<eviction::IsMapped> is_in_use = needs_of_running_jobs(services.store);
  if (!is_in_use) return is_in_use.error();
  MapNeeds needs(services);
  needs.is_in_use_ = std::move(*is_in_use);
  for (const nlohmann::json& document : documents) {
    Result<UrlMap> map = parse_url_map(dump_json(document));
    if (!map) return map.error();
    map->map_replies();
    for (const auto& [url, mapping] : map->mappings.items()) {
      if (!mapping->sha256) needs.unpinned_keys_.insert(services.secrets.redact(url));
    }
    needs.maps_.push_back(std::move(*map));
  }
  return needs;
}

bool MapNeeds::has(const std::string& key, const Sha256& sha256) const {
  const std::optional<Resource> path = resource_of_key(key);
  const auto is_in = [&](const UrlMap& map) {
    return map.mappings.find_by_pin(sha256) != nullptr ||
           (path && map.mappings.find_snapshot(*path) != nullptr);
  };
  if (is_in_use_(key) || is_in_use_(blob_key(sha256))) return true;
  const Store& store = services_->store;
  if (unpinned_keys_.contains(key) || std::ranges::any_of(maps_, is_in) ||
      store.is_mapped(blob_key(sha256)) || store.is_held(key))
    return true;
  // A server keeps the history of its own mappings. A command's map is one of the caller's.
  const std::shared_ptr<const EffectiveMap> own = services_->map.current();
  const bool is_callers =
      services_->settings.role == Role::command && own->file->mappings.find(key) != nullptr;
  return !is_callers && store.is_mapped(key);
}

}  // namespace mm::api
