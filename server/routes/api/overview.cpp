// What the mirror is, has and would do.

#include "common/version.h"
#include "config/map_text.h"
#include "server/mirror/cache/target.h"
#include "server/routes/api/fleet.h"
#include "server/routes/api/mapping_view.h"
#include "server/store/versions.h"

namespace mm::api {
namespace {

// Both supported compilers take literals longer than the standard requires.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Woverlength-strings"
constexpr std::string_view openapi =
#include "openapi.inc"
    ;
#pragma GCC diagnostic pop

Result<Response> describe_api(const Call& /*call*/) {
  return response_of("application/json", std::string(openapi));
}

Result<Json> store_json(Store& store) {
  const Result<eviction::Usage> usage = store.catalog().read(eviction::usage);
  const Result<DiskSpace> space = usage ? store.disk().space(store.folder().path()) : usage.error();
  if (!space) return space.error();
  const std::optional<std::uint64_t>& max_size = store.settings().max_size;
  return Json{{"folder", store.folder().path().string()},
              {"files", usage->blobs},
              {"bytes", usage->blob_bytes},
              {"unfinished_bytes", usage->partial_bytes},
              {"max_size", max_size ? Json(*max_size) : Json()},
              {"disk_capacity", space->capacity},
              {"disk_available", space->available}};
}

Json outcomes_json(const TrafficLog::Totals& totals) {
  Json outcomes;
  for (std::size_t at = 0; at < totals.size(); ++at) {
    outcomes[std::string(name_of(static_cast<Outcome>(at)))] = {{"requests", totals[at].requests},
                                                                {"bytes", totals[at].bytes}};
  }
  return outcomes;
}

Result<Response> status(const Call& call) {
  const Services& services = call.services;
  const Result<Json> store = store_json(services.store);
  if (!store) return store.error();
  const Result<Json> bucket = bucket_json(services);
  if (!bucket) return bucket.error();
  const std::shared_ptr<const EffectiveMap> map = services.map.current();
  const auto is_in_force = [&](const auto& item) {
    return map->find(item.first) == item.second.get();
  };
  const std::size_t added = std::ranges::count_if(map->added->items(), is_in_force);
  return json_response({{"version", version()},
                        {"started_at", iso_date(services.traffic.began())},
                        {"listen", services.settings.listen.str()},
                        {"strict", services.settings.strict},
                        {"offline", services.settings.offline},
                        {"needs_client_token", !services.settings.client_token.empty()},
                        {"map_file", services.settings.map_file.string()},
                        {"mappings", map->file->mappings.items().size() + added},
                        {"rules", map->file->rules.size()},
                        {"fills", services.fills.all().size()},
                        {"store", *store},
                        {"bucket", *bucket},
                        {"outcomes", outcomes_json(services.traffic.totals())},
                        {"ca_expires_at", iso_date(services.ca_control.expires())}});
}

Json rule_json(const Secrets& secrets, Rule rule) {
  for (std::string& source : rule.sources) source = secrets.redact(source);
  return json_of(rule);
}

Result<Response> list_rules(const Call& call) {
  const std::shared_ptr<const EffectiveMap> map = call.services.map.current();
  Json items = Json::array();
  for (const Rule& rule : map->file->rules) items.push_back(rule_json(call.services.secrets, rule));
  return page_response(std::move(items), "");
}

const Ban* ban_covering(const Services& services, const EffectiveMap& map, const Url& url) {
  const Mapping* own = map.find(url.str());
  const Ban* ban = own != nullptr ? map.bans->find(*own) : nullptr;
  return ban != nullptr ? ban : map.bans->find(services.secrets.redact(url.str()), std::nullopt);
}

// What would happen to a GET through this entry point.
Result<Json> disposition_json(const Services& services, const EffectiveMap& map, Url url,
                              EntryPoint entry_point) {
  const Mode mode{services.settings.strict, services.settings.offline};
  const auto refused = [](const Error& error) {
    return Json{{"action", "refuse"}, {"reason", error.message()}};
  };
  if (const Ban* ban = ban_covering(services, map, url)) return refused(ban->denial());
  if (entry_point == EntryPoint::proxy && url.scheme() == "https" && !intercepts(map, mode, url)) {
    return mode.offline ? refused(offline_error()) : Json{{"action", "tunnel"}};
  }
  const Routing routing =
      route_by_either_name(map, mode, entry_point, true, url, services.settings.upstream);
  if (routing.disposition == Routing::Disposition::pass) return Json{{"action", "pass"}};
  if (routing.disposition == Routing::Disposition::refuse) {
    return refused(refusal(routing, mode, "GET", services.secrets.redact(url.str())));
  }

  const bool is_in_snapshot = routing.snapshot != nullptr && routing.resource;
  if (is_in_snapshot) url = routing.resource->at(routing.snapshot->snapshot->commit).url();
  const Mapping* mapping = is_in_snapshot ? map.find(url.str()) : routing.mapping;
  const Routing file{.mapping = mapping != nullptr && !mapping->snapshot ? mapping : nullptr,
                     .rule = routing.rule};
  const Target target = target_of(url, file, services.secrets);
  const Result<KeyRecord> known =
      services.store.catalog().read(versions::record_of_key, target.entry());
  if (!known) return known.error();
  const std::optional<Entry>& entry = known->entry;
  std::optional<Sha256> hash = expected_hash(target, *known);
  if (!target.is_frozen() && entry) hash = entry->version.sha256;
  const Result<std::optional<Version>> stored =
      hash ? services.store.find_readable(*hash, target.key) : std::optional<Version>();
  if (!stored) return stored.error();
  if (!*stored && mode.offline) return refused(offline_error());
  const Result<FillSpec> spec = spec_for(target, *known, services.secrets, "", {});
  if (!spec) return refused(spec.error());

  Json disposition = {{"action", "fetch"}, {"sha256", hash_json(hash)}, {"sources", Json::array()}};
  for (const Source& source : spec->sources) disposition["sources"].push_back(source.name);
  if (*stored) {
    const bool stands =
        target.is_frozen() || mode.offline || is_fresh(*entry, target.ttl, wall_time());
    disposition["action"] = stands ? "serve" : "revalidate";
  }
  return disposition;
}

Result<Response> explain_under(const Call& call, const EffectiveMap& map) {
  const Services& services = call.services;
  Result<Url> url = call.url();
  if (!url) return url.error();
  const Routing routing =
      route_by_either_name(map, {}, EntryPoint::mirror_url, true, *url, services.settings.upstream);
  const Mapping* mapping = routing.mapping != nullptr ? routing.mapping : routing.snapshot;
  Json answer = {
      {"url", services.secrets.redact(url->str())}, {"mapping", nullptr}, {"rule", nullptr}};
  if (routing.rule != nullptr && mapping == nullptr) {
    answer["rule"] = rule_json(services.secrets, *routing.rule);
    answer["rule"]["number"] = routing.rule - map.file->rules.data() + 1;
  }
  if (mapping != nullptr) {
    const Result<Json> view = view_of(services, map, *mapping);
    if (!view) return view.error();
    answer["mapping"] = *view;
  }
  for (const EntryPoint entry_point : {EntryPoint::proxy, EntryPoint::mirror_url}) {
    const Result<Json> disposition = disposition_json(services, map, *url, entry_point);
    if (!disposition) return disposition.error();
    answer[entry_point == EntryPoint::proxy ? "by_proxy" : "by_mirror_url"] = *disposition;
  }
  return json_response(answer);
}

Result<Response> explain(const Call& call) {
  return explain_under(call, *call.services.map.for_clients());
}

Result<Response> explain_under_text(const Call& call, const std::string& text) {
  Result<UrlMap> file = parse_url_map(text);
  if (!file) return Error{Errc::invalid, file.error().cause, file.error().remedy};
  EffectiveMap map = *call.services.map.current();
  map.file = std::make_shared<const UrlMap>(std::move(*file));
  return explain_under(call, map);
}

Task<Result<Response>> explain_under_body(const Call& call) {
  const Result<std::string> text = co_await call.body(max_map_size);
  if (!text) co_return text.error();
  co_return co_await call.services.disk.run(explain_under_text, call, *text);
}

}  // namespace

Routes overview_routes() {
  return {{"GET", "/openapi.json", on_worker<describe_api>},
          {"GET", "/status", on_worker<status>},
          {"GET", "/rules", on_worker<list_rules>},
          {"GET", "/explanation", on_worker<explain>},
          {"POST", "/explanation", explain_under_body}};
}

}  // namespace mm::api
