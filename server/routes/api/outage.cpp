// What would break if a host died.
#include "server/policy/outage.h"

#include <algorithm>
#include <array>
#include <map>
#include <set>
#include <tuple>

#include "config/snapshot.h"
#include "server/protocols/adapters.h"
#include "server/routes/api/known_files.h"
#include "server/routes/api/labels.h"
#include "server/routes/api/snapshots.h"
#include "server/store/inventory.h"

namespace mm::api {
namespace {

// Gathers the map's entries and the jobs' requests, by key.
class Needs {
 public:
  Needs(const Services& services, const EffectiveMap& map,
        const std::vector<inventory::Holding>& holdings)
      : services_(services), map_(map) {
    for (const inventory::Holding& holding : holdings) {
      if (!holding.is_on_disk && !holding.is_in_bucket) continue;
      stored_hashes_.insert(holding.sha256);
      if (holding.is_kept) kept_keys_.insert(holding.key);
      if (holding.is_current) sources_[holding.key].insert(holding.source);
    }
  }

  Result<void> add_mapping(const Mapping& mapping) {
    if (map_.bans->find(mapping) != nullptr) return {};
    const std::string key = services_.secrets.redact(mm::name_of(mapping));
    outage::Need& need = needs_[key];
    need.key = key;
    need.is_mapped = true;
    need.is_in_map = mapping.reply && mapping.reply->has_body();
    for (const Url& source : mapping.sources_or_url())
      need.hosts.insert(known_host(source.authority()));
    if (mapping.sha256) keys_by_pin_.emplace(*mapping.sha256, key);
    const Result<bool> is_stored = mapping.snapshot ? has_snapshot(services_, mapping)
                                   : mapping.sha256 ? stored_hashes_.contains(*mapping.sha256)
                                                    : has_unpinned(key, mapping);
    if (!is_stored) return is_stored.error();
    need.is_stored = *is_stored;
    return {};
  }

  void add_use(const traffic::Item& use) {
    if (use.kind == traffic::Kind::failed) return;
    outage::Need* need = need_for(use);
    if (need == nullptr) return;
    need->jobs.insert(use.job);
    need->used_at = std::max(need->used_at, use.last_seen);
  }

  [[nodiscard]] const std::map<std::string, outage::Need>& all() const { return needs_; }

 private:
  // The server's own mapping keeps what it has learned. A job takes only what its sources gave.
  [[nodiscard]] bool has_unpinned(const std::string& key, const Mapping& mapping) const {
    const auto stored = sources_.find(key);
    if (stored == sources_.end()) return false;
    const std::shared_ptr<const EffectiveMap> own = services_.map.current();
    const Mapping* in_force = own->find(mapping.url.str());
    if (in_force != nullptr && !in_force->is_scoped && in_force->sources == mapping.sources)
      return true;
    for (const Url& source : mapping.sources_or_url()) {
      const std::string name = services_.secrets.redact(source.str());
      for (const std::string& from : stored->second) {
        if (from == name || is_by_hash(from) || is_through_parent(from, source)) return true;
      }
    }
    return false;
  }

  outage::Need* find(const std::string& key) {
    const auto found = needs_.find(key);
    return found != needs_.end() ? &found->second : nullptr;
  }

  // The latest request for a key comes first, and says whether the key is passed.
  outage::Need* need_for(const traffic::Item& use) {
    if (use.kind == traffic::Kind::snapshot) return find(use.key.substr(0, use.key.rfind(' ')));
    if (outage::Need* known = find(use.key)) return known;
    const bool is_tunnel = use.kind == traffic::Kind::tunnelled;
    const Result<Url> url = Url::parse(is_tunnel ? "https://" + use.key : use.key);
    if (!url) {
      const auto pinned = keys_by_pin_.find(use.sha256.value_or(Sha256()));
      return pinned != keys_by_pin_.end() ? find(pinned->second) : nullptr;
    }
    if (map_.bans->find(use.key, use.sha256) != nullptr) return nullptr;
    const Routing routing = route(map_, {}, EntryPoint::mirror_url, true, *url);
    outage::Need& need = needs_[use.key];
    need.key = use.key;
    need.is_mapped = routing.snapshot != nullptr || kept_keys_.contains(use.key);
    need.is_stored = sources_.contains(use.key);
    need.is_passed = use.kind != traffic::Kind::mirrored;
    const Result<std::vector<Url>> sources = routing.rule != nullptr && !need.is_passed
                                                 ? routing.rule->sources_for(*url)
                                                 : std::vector{*url};
    for (const Url& source : sources ? *sources : std::vector{*url})
      need.hosts.insert(known_host(source.authority()));
    return &need;
  }

  const Services& services_;
  const EffectiveMap& map_;
  std::set<Sha256> stored_hashes_;
  std::map<std::string, std::set<std::string>> sources_;  // Of what each key has now.
  std::set<std::string> kept_keys_;                       // Perhaps for a job's own map.
  std::map<Sha256, std::string> keys_by_pin_;
  std::map<std::string, outage::Need> needs_;
};

Result<Json> hosts_json(const Call& call, const Needs& needs) {
  struct Tally {
    std::string host;
    std::array<std::size_t, 4> counts{};  // By verdict.
  };
  std::map<std::string, Tally> by_host;
  for (const auto& [key, need] : needs.all()) {
    for (const std::string& host : need.hosts) {
      by_host[host].host = host;
      ++by_host[host].counts.at(static_cast<std::size_t>(without_host(need, host).verdict));
    }
  }
  std::vector<Tally> tallies;
  tallies.reserve(by_host.size());
  for (auto& [host, tally] : by_host) tallies.push_back(std::move(tally));
  std::ranges::sort(tallies, [](const Tally& a, const Tally& b) {
    return std::tie(b.counts, a.host) < std::tie(a.counts, b.host);
  });
  return page_of_list(call, tallies.size(), [&](std::size_t at) {
    Json item = {{"host", tallies[at].host}};
    for (std::size_t verdict = 0; verdict < tallies[at].counts.size(); ++verdict)
      item[mm::name_of(static_cast<outage::Verdict>(verdict))] = tallies[at].counts.at(verdict);
    return item;
  });
}

Result<Json> findings_json(const Call& call, const EffectiveMap& map, const Needs& needs,
                           const std::string& host) {
  std::vector<std::pair<outage::Finding, const outage::Need*>> found;
  for (const auto& [key, need] : needs.all()) {
    if (need.hosts.contains(host)) found.emplace_back(without_host(need, host), &need);
  }
  std::ranges::sort(
      found, {}, [](const auto& each) { return std::tie(each.first.verdict, each.second->key); });
  return page_of_list(call, found.size(), [&](std::size_t at) {
    const auto& [finding, need] = found[at];
    return Json{{"url", need->key},
                {"label", label_json(known_name_in(map, need->key))},
                {"verdict", mm::name_of(finding.verdict)},
                {"reason", finding.reason},
                {"jobs", need->jobs},
                {"used_at", need->jobs.empty() ? Json() : Json(iso_date(need->used_at))}};
  });
}

// The host may be given as any URL on it.
Result<std::string> host_asked_for(const Call& call) {
  std::string text(trim(call.parameter("host")));
  if (text.empty()) return text;
  const Result<Url> url = Url::parse(text.find("://") == npos ? "https://" + text : text);
  if (!url) return invalid(quoted_url(text) + " is not a host", "give one such as huggingface.co");
  return known_host(url->authority());
}

Result<Response> report_outage_under(const Call& call, const EffectiveMap& map) {
  const Result<std::string> host = host_asked_for(call);
  Result<std::vector<traffic::Item>> uses = host ? all_traffic(call) : host.error();
  const auto holdings =
      uses ? call.services.store.catalog().read(inventory::holdings) : uses.error();
  if (!holdings) return holdings.error();
  Needs needs(call.services, map, *holdings);
  for (const Mapping* mapping : mappings_in_force(map)) MM_TRY(needs.add_mapping(*mapping));
  for (const traffic::Item& use : *uses) needs.add_use(use);
  const Result<Json> answer =
      host->empty() ? hosts_json(call, needs) : findings_json(call, map, needs, *host);
  if (!answer) return answer.error();
  return json_response(*answer);
}

Result<Response> report_outage(const Call& call) {
  return report_outage_under(call, *call.services.map.current());
}

Result<Response> report_outage_under_text(const Call& call, const std::string& text) {
  Result<UrlMap> file = parse_url_map(text);
  if (!file) return invalid(file.error().cause, file.error().remedy);
  file->map_replies();
  EffectiveMap map = *call.services.map.current();
  map.file = std::make_shared<const UrlMap>(std::move(*file));
  return report_outage_under(call, map);
}

Task<Result<Response>> report_outage_under_body(const Call& call) {
  const Result<std::string> text = co_await call.body(max_map_size);
  if (!text) co_return text.error();
  co_return co_await call.services.disk.run(report_outage_under_text, call, *text);
}

}  // namespace

Routes outage_routes() {
  return {{"GET", "/outage", on_worker<report_outage>},
          {"POST", "/outage", report_outage_under_body}};
}

}  // namespace mm::api
