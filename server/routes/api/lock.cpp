// Making a pinned map of recorded traffic.

#include <fmt/format.h>

#include <set>

#include "common/encoding.h"
#include "config/map_text.h"
#include "config/presets.h"
#include "config/recording.h"
#include "config/snapshot.h"
#include "server/mirror/live_map.h"
#include "server/mirror/mirror.h"
#include "server/routes/api/jobs.h"

namespace mm::api {
namespace {

// The map has the first say, then the URL's name, and last what upstream's answer looked like.
bool is_for_a_file(traffic::Kind kind, const Url& url, const Routing& routing) {
  if (kind == traffic::Kind::passed_other) return false;
  if (routing.mapping != nullptr) return true;
  if (url.origin() == hub_origin) return false;
  const Rule* rule = routing.rule != nullptr ? routing.rule : recording_map().rule_for(url);
  return rule != nullptr ? rule->action == Action::mirror : kind != traffic::Kind::passed_read;
}

// A package registry passes whole, since the next run may ask it for other versions.
std::string pass_pattern_for(const Url& url) {
  static const UrlMap registries{.rules = preset_rules("packages").value()};
  const Rule* registry = registries.rule_for(url);
  return registry != nullptr ? registry->match.str() : without_query(url);
}

std::string glob_for(std::string_view name) {
  std::string glob;
  for (const char c : name)
    glob.append(c == '*' || c == '?' || c == '[' || c == '\\' ? "\\" : "") += c;
  return glob;
}

Result<std::vector<traffic::Item>> recorded_traffic(const Call& call) {
  const Result<traffic::Filter> filter = traffic_filter(call);
  if (!filter) return filter.error();
  Result<std::vector<traffic::Item>> items = call.services.store.catalog().read(
      traffic::list, PageRequest{.limit = traffic::retained_rows}, *filter);
  // Of what one URL has been, the latest whose hash is known comes first.
  if (items) {
    std::ranges::sort(*items, std::greater(), [](const traffic::Item& item) {
      return std::pair(item.sha256.has_value(), item.last_seen);
    });
  }
  return items;
}

class Lock {
 public:
  explicit Lock(const Services& services) : services_(services), map_(services.map.current()) {}

  Task<> add(const traffic::Item& item) {
    if (item.kind == traffic::Kind::tunnelled) {
      pass_tunnel(item.key);
      co_return;
    }
    if (item.kind == traffic::Kind::snapshot) {
      const std::size_t gap = item.key.rfind(' ');
      commits_.emplace(item.key.substr(0, gap), item.key.substr(gap + 1));
      co_return;
    }
    const Mapping* by_hash = item.sha256 ? map_->find_by_pin(*item.sha256) : nullptr;
    Result<Url> url = Url::parse(item.key);
    if (!url && by_hash != nullptr) url = by_hash->url;
    if (!url) co_return;
    if (is_left_to_snapshot(item, *url)) co_return;
    const Routing routing = route(*map_, {}, WayIn::mirror_url, true, *url);
    const bool is_hub_file = item.kind == traffic::Kind::mirrored && HubPath::of(*url);
    if (!is_hub_file && !is_for_a_file(item.kind, *url, routing)) {
      passes_.insert(pass_pattern_for(*url));
      co_return;
    }
    const Result<void> pinned = co_await pin(item, *url, routing);
    if (pinned) co_return;
    passes_.insert(pass_pattern_for(*url));
    notes_.insert(
        fmt::format("{} is passed, not pinned: {}", without_query(*url), pinned.error().cause));
  }

  [[nodiscard]] Json json() const {
    Json map = {{"version", 1}, {"mappings", mappings_}, {"rules", Json::array()}};
    map["mappings"].update(snapshots());
    for (const std::string& pattern : passes_) {
      if (Pattern::parse(pattern)) map["rules"].push_back({{"match", pattern}, {"action", "pass"}});
    }
    return {{"map", map}, {"notes", notes_}};
  }

 private:
  // A commit settles its listings, and the files of which only the head was asked for.
  bool is_left_to_snapshot(const traffic::Item& item, const Url& url) {
    const std::optional<HubPath> path = HubPath::of(url);
    if (!path || item.kind != traffic::Kind::mirrored || !is_commit(path->revision)) {
      return path && path->part() == HubPath::Part::listing && item.kind == traffic::Kind::mirrored;
    }
    if (path->part() != HubPath::Part::file) return true;
    files_[path->revision].insert(glob_for(percent_decode(cut(path->rest, '?').first.substr(1))));
    return !item.sha256;
  }

  // Each includes only the files that were used, or `sync` would fetch whole repositories.
  [[nodiscard]] Json snapshots() const {
    std::set<std::string> under_branches;
    for (const auto& [name, commit] : commits_) {
      if (!name.ends_with(commit))
        under_branches.insert(fmt::format("{}@{}", cut(name, '@').first, commit));
    }
    Json snapshots = Json::object();
    for (const auto& [name, commit] : commits_) {
      if (under_branches.contains(name)) continue;
      snapshots[name] = {{"commit", commit}};
      if (files_.contains(commit)) snapshots[name]["include"] = files_.at(commit);
    }
    return snapshots;
  }

  void pass_tunnel(const std::string& authority) {
    const Result<Url> url =
        Url::parse((authority.ends_with(":80") ? "http://" : "https://") + authority);
    if (!url) return;
    passes_.insert(fmt::format("{}/**", url->origin()));
    notes_.insert(authority +
                  " was tunnelled, so nothing on it is pinned; run --lock sees into it");
  }

  Task<Result<void>> pin(const traffic::Item& item, const Url& url, const Routing& routing) {
    if (has_secret_query(item.key)) co_return Error{Errc::invalid, "its query holds a secret"};
    if (mappings_.contains(url.str())) {
      if (item.sha256 && mappings_[url.str()]["sha256"] != item.sha256->hex()) {
        notes_.insert(item.key + " has had several versions; the latest is pinned");
      }
      co_return Result<void>();
    }
    Mapping mapping = mapping_for(url, routing);
    mapping.sha256 = item.sha256;
    mapping.size = item.size;
    if (!item.sha256) {
      // It was passed through, or only a part of it was asked for.
      const Target target = target_of(url, routing, services_.secrets);
      const Result<Entry> entry = co_await services_.mirror.stock().ensure(target);
      if (!entry) co_return entry.error();
      mapping.sha256 = entry->version.sha256;
      mapping.size = entry->version.size;
    }
    mappings_[url.str()] = value_of(mapping, "");
    co_return Result<void>();
  }

  Mapping mapping_for(const Url& url, const Routing& routing) {
    Mapping mapping = routing.mapping != nullptr ? *routing.mapping : Mapping{.url = url};
    if (routing.rule != nullptr && !routing.rule->sources.empty()) {
      if (const auto sources = routing.rule->sources_for(url)) mapping.sources = *sources;
    }
    const auto is_secret = [](const Url& source) { return has_secret_query(source.str()); };
    if (std::erase_if(mapping.sources, is_secret) != 0) {
      notes_.insert(url.str() + " has a source with a secret in it, which is left out");
    }
    return mapping;
  }

  const Services& services_;
  const std::shared_ptr<const MapInForce> map_;
  Json mappings_ = Json::object();
  std::map<std::string, std::string> commits_;          // By hf:// name.
  std::map<std::string, std::set<std::string>> files_;  // By commit.
  std::set<std::string> passes_;
  std::set<std::string> notes_;
};

}  // namespace

Task<Result<Response>> make_lock(const Call& call) {
  const Result<std::vector<traffic::Item>> items =
      co_await call.services.disk.run(recorded_traffic, call);
  if (!items) co_return items.error();
  Lock lock(call.services);
  for (const traffic::Item& item : *items) co_await lock.add(item);
  co_return json_response(lock.json());
}

}  // namespace mm::api
