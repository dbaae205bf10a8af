#include "server/routes/api/known_files.h"

#include <algorithm>
#include <limits>

#include "common/units.h"
#include "config/fields.h"
#include "server/protocols/redirects.h"
#include "server/routes/api/keys.h"
#include "server/store/detached.h"
#include "server/store/inventory.h"

namespace mm::api {

std::string key_for_clients(std::string_view key) {
  if (key.starts_with(detached_prefix)) key.remove_prefix(detached_prefix.size());
  return std::string(key.starts_with("sha256:") ? "" : key);
}

std::vector<const Mapping*> mappings_in_force(const EffectiveMap& map) {
  return map.with_prefix("");
}

Result<std::vector<KnownFile>> known_files(const Services& services) {
  std::vector<KnownFile> files;
  for (const auto query : {inventory::holdings, inventory::former_holdings}) {
    const Result<std::vector<inventory::Holding>> holdings = services.store.catalog().read(query);
    if (!holdings) return holdings.error();
    for (const inventory::Holding& holding : *holdings) {
      if (!holding.is_file) continue;
      files.push_back(
          {key_for_clients(holding.key), holding.sha256, holding.size,
           holding.is_kept || (holding.is_current && services.map.is_mapped(holding.key)),
           redirects_in(Headers::parse(holding.redirects))});
    }
  }
  const std::shared_ptr<const EffectiveMap> map = services.map.current();
  for (const Mapping* mapping : mappings_in_force(*map)) {
    if (const std::optional<Sha256>& pin = mapping->sha256)
      files.push_back({services.secrets.redact(mapping->url.str()), *pin, mapping->size, true,
                       redirects_in(mapping->headers)});
  }
  return files;
}

Result<std::vector<traffic::Item>> all_traffic(const Call& call) {
  traffic::Filter filter;
  if (const std::string since = call.parameter("since"); !since.empty()) {
    const Result<Duration> age = parse_duration(since);
    if (!age) return located("since", age.error());
    filter.since = wall_time() - *age;
  }
  // A report is needed most on a full disk, where this fails.
  std::ignore = call.services.traffic.flush();
  Result<std::vector<traffic::Item>> items = call.services.store.catalog().read(
      traffic::list, PageRequest{.limit = std::numeric_limits<int>::max()}, filter);
  if (items)
    std::ranges::sort(*items, std::greater(),
                      [](const traffic::Item& item) { return std::pair(item.last_seen, item.id); });
  return items;
}

Result<Selector> selector_for(const Services& services, std::string_view text) {
  const Result<Url> url = Url::parse(trim(text));
  if (!url || text.find('*') != npos || !has_secret_query(url->str())) return Selector::parse(text);
  return Selector::parse(key_for(services.secrets, *url));
}

Result<Json> page_of_list(const Call& call, std::size_t total,
                          const std::function<Json(std::size_t at)>& item_at) {
  const Result<PageRequest> page = call.page();
  const Result<bool> wants_all = page ? call.flag("all") : page.error();
  if (!wants_all) return wants_all.error();
  const std::size_t first = std::min<std::uint64_t>(parse_number(page->after).value_or(0), total);
  const std::size_t end = *wants_all ? total : std::min(total, first + page->limit);
  Json items = Json::array();
  for (std::size_t at = first; at < end; ++at) items.push_back(item_at(at));
  return Json{{"items", std::move(items)},
              {"next", end < total ? Json(std::to_string(end)) : Json()},
              {"total", total}};
}

}  // namespace mm::api
