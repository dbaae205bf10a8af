#include "server/store/attention.h"
#include "config/snapshot.h"
#include "server/protocols/adapters.h"
#include "server/routes/api/call.h"
#include "server/routes/api/keys.h"
#include "server/routes/api/labels.h"
#include "server/routes/ca_control.h"

namespace mm::api {
namespace {

using attention::AttentionItem;

bool is_still_refused(const Services& services, const EffectiveMap& map, const std::string& key) {
  Result<Url> url = Url::parse(key);
  if (!url) return services.settings.offline;  // A tunnel.
  const Routing routing =
      route_by_either_name(map, {}, EntryPoint::proxy, true, *url, services.settings.upstream);
  return (services.settings.strict || services.settings.offline) && routing.is_unmapped() &&
         mapping_with_key(map, services.secrets, key) == nullptr;
}

// For a mapping in the map file, a drift is accepted by editing the file, so compare with its pin.
bool is_drift_of(const Mapping& mapping, const AttentionItem& concern) {
  if (mapping.snapshot) return !concern.detail.ends_with(mapping.snapshot->commit);
  return !mapping.sha256 || mapping.sha256 == concern.checked_sha256;
}

bool applies(const Services& services, const EffectiveMap& map, const AttentionItem& concern) {
  const Mapping* mapping = mapping_with_key(map, services.secrets, concern.key);
  if (map.bans->find(concern.key, std::nullopt) != nullptr) return false;
  switch (concern.kind) {
    // The server would not have started on a map that was still broken.
    case attention::Kind::map_broken: return concern.time >= services.traffic.began();
    case attention::Kind::drift: return mapping != nullptr && is_drift_of(*mapping, concern);
    case attention::Kind::dead_source: return mapping != nullptr;
    case attention::Kind::refused: return is_still_refused(services, map, concern.key);
    default: return true;
  }
}

Result<std::vector<AttentionItem>> open_items(const Services& services, const EffectiveMap& map) {
  std::ignore = services.unmapped.flush();
  std::ignore = services.traffic.flush();
  Result<std::vector<AttentionItem>> found = services.store.catalog().read(attention::find);
  if (!found) return found;
  std::erase_if(*found,
                [&](const AttentionItem& concern) { return !applies(services, map, concern); });
  if (const Time end = services.ca_control.expires();
      end <= wall_time() + CaControl::warning_period) {
    found->push_back({attention::Kind::ca_expiring, "", "the CA expires on " + iso_date(end), end});
  }
  std::ranges::sort(*found, [](const AttentionItem& a, const AttentionItem& b) {
    return std::tie(a.kind, b.time, a.key) < std::tie(b.kind, a.time, b.key);
  });
  return found;
}

std::string id_of_item(const AttentionItem& concern) {
  return id_of(std::string(name_of(concern.kind)) + " " + concern.key);
}

// A client of a repository needs more than one URL, so its whole revision is what to map.
Json name_to_map(const std::string& key) {
  const Result<Url> url = Url::parse(key);
  if (!url || is_redacted(key)) return nullptr;
  const std::optional<Resource> path = resource_of(*url);
  return path ? path->name() : key;
}

Json item_json(const Services& services, const EffectiveMap& map, const AttentionItem& concern) {
  const Mapping* mapping = mapping_with_key(map, services.secrets, concern.key);
  // A file of a snapshot is fetched again with that snapshot.
  const std::optional<Resource> path = resource_of_key(concern.key);
  const Mapping* snapshot = path ? map.find_snapshot(*path) : nullptr;
  Json mapping_id = snapshot != nullptr ? Json(id_of(snapshot->url.str())) : Json();
  if (mapping != nullptr) mapping_id = id_of(concern.key);
  const bool is_editable = mapping != nullptr && map.added->find(mapping->url.str()) == mapping;
  return {{"id", id_of_item(concern)},
          {"editable", is_editable},
          {"kind", name_of(concern.kind)},
          {"url", mapping != nullptr && mapping->snapshot ? name_of(*mapping) : concern.key},
          {"detail", concern.detail},
          {"time", iso_date(concern.time)},
          {"mapping_id", mapping_id},
          {"map_as", services.map.is_mapped(concern.key) ? Json() : name_to_map(concern.key)}};
}

// A snapshot has the problems of its files too.
bool is_about(const EffectiveMap& map, const AttentionItem& concern, const std::string& key) {
  if (concern.key == key) return true;
  const std::optional<Resource> path = resource_of_key(concern.key);
  const Mapping* snapshot = path ? map.find_snapshot(*path) : nullptr;
  return snapshot != nullptr && snapshot->url.str() == key;
}

Result<Response> list_attention(const Call& call) {
  const Result<PageRequest> page = call.page();
  if (!page) return page.error();
  const std::shared_ptr<const EffectiveMap> map = call.services.map.current();
  const Result<std::vector<AttentionItem>> found = open_items(call.services, *map);
  if (!found) return found.error();
  std::map<std::string, std::size_t> counts;
  Json items = Json::array();
  for (const AttentionItem& concern : *found) {
    if (!page->key.empty() && !is_about(*map, concern, page->key)) continue;
    if (++counts[std::string(name_of(concern.kind))] > page->limit) continue;
    items.push_back(labelled(call.services, item_json(call.services, *map, concern)));
  }
  return json_response({{"counts", counts}, {"items", std::move(items)}});
}

Result<Response> dismiss_item(const Call& call) {
  const Services& services = call.services;
  const Result<std::vector<AttentionItem>> found = open_items(services, *services.map.current());
  if (!found) return found.error();
  const auto concern = std::ranges::find(*found, call.id, id_of_item);
  if (concern == found->end()) {
    return Error{Errc::not_found, "no open concern has this id", "list them at /api/v1/attention"};
  }
  if (concern->kind == attention::Kind::map_broken ||
      concern->kind == attention::Kind::ca_expiring) {
    return Error{
        Errc::conflict, "this goes only when it is mended",
        concern->kind == attention::Kind::map_broken ? "mend the map file" : "rotate the CA"};
  }
  MM_TRY(
      services.store.catalog().write(Durability::full, attention::dismiss, *concern, wall_time()));
  return Response{.status = 204};
}

}  // namespace

Routes attention_routes() {
  return {{"GET", "/attention", on_worker<list_attention>},
          {"DELETE", "/attention/{id}", on_worker<dismiss_item>}};
}

}  // namespace mm::api
