#include "server/routes/api/mapping_view.h"

#include <fmt/format.h>
#include "common/encoding.h"
#include "common/json.h"
#include "config/snapshot.h"
#include "server/mirror/cache/target.h"
#include "server/routes/api/jobs.h"
#include "server/routes/api/keys.h"
#include "server/routes/api/labels.h"
#include "server/routes/api/search_words.h"
#include "server/routes/api/snapshots.h"
#include "server/store/attention.h"
#include "server/store/drift.h"
#include "server/store/upload_queue.h"
#include "server/store/versions.h"

namespace mm::api {
namespace {

// Up to `count` mappings in force, in the order of their URLs.
std::vector<const Mapping*> mappings_after(const EffectiveMap& map, std::string_view url,
                                           std::size_t count) {
  std::map<std::string_view, const Mapping*> merged;
  for (const MappingTable* table : {&map.file->mappings, map.added.get()}) {
    auto item = table->items().upper_bound(url);
    for (std::size_t taken = 0; taken < count && item != table->items().end(); ++taken, ++item) {
      merged.emplace(item->first, item->second.get());
    }
  }
  std::vector<const Mapping*> mappings;
  for (const auto& [key, mapping] : merged) {
    if (mappings.size() < count) mappings.push_back(mapping);
  }
  return mappings;
}

bool is_stored(const Services& services, const Version& version) {
  std::error_code unreadable;
  if (fs::exists(services.store.blobs().path_of(version.sha256), unreadable)) {
    const Result<bool> is_damaged =
        services.store.catalog().read(attention::is_damaged, version.key);
    if (is_damaged && !*is_damaged) return true;
  }
  const Result<bool> is_in_bucket =
      services.store.catalog().read(upload_queue::has_arrived, version.id);
  return services.fleet != nullptr && is_in_bucket && *is_in_bucket;
}

const char* origin_of(const EffectiveMap& map, const Mapping& mapping) {
  return map.file->mappings.find(mapping.url.str()) != nullptr ? "file" : "api";
}

Result<Json> snapshot_view(const Services& services, const EffectiveMap& map,
                           const Mapping& mapping) {
  const Result<bool> is_whole = has_snapshot(services, mapping);
  if (!is_whole) return is_whole.error();
  Json view = json_of(mapping);
  view.update({{"id", id_of(mapping.url.str())},
               {"pinned", true},
               {"origin", origin_of(map, mapping)},
               {"state", *is_whole ? "stored" : "pending"}});
  if (const std::string cause = services.additions.failure(mapping.url.str()); !cause.empty()) {
    view.update({{"state", "failed"}, {"error", cause}});
  }
  return view;
}

Result<void> drop_used_if_asked(const Call& call, std::vector<const Mapping*>& mappings) {
  const Result<bool> wants_unused = call.flag("unused");
  if (!wants_unused) return wants_unused.error();
  if (!*wants_unused) return {};
  const Result<traffic::Filter> filter = traffic_filter(call);
  if (!filter) return filter.error();
  return call.services.store.catalog().read([&](Database& database) {
    std::erase_if(mappings, [&](const Mapping* mapping) {
      const std::string key =
          mapping->snapshot ? traffic::snapshot_key(name_of(*mapping), mapping->snapshot->commit)
                            : call.services.secrets.redact(mapping->url.str());
      return traffic::was_used(database, key, filter->since);
    });
  });
}

// What was last found upstream, if that still needs a person. Otherwise empty.
std::string trouble_upstream(Database& database, const std::string& key, const Mapping& mapping) {
  for (const drift::Finding& finding : drift::list(database, {.key = key})) {
    if (finding.is_dead()) return finding.has_live_source == true ? "" : finding.state;
    const bool is_accepted = mapping.snapshot ? finding.detail.ends_with(mapping.snapshot->commit)
                                              : mapping.sha256 && mapping.sha256 != finding.sha256;
    if (finding.state == drift::changed && !is_accepted) return finding.state;
  }
  return "";
}

// What ?details=true adds to a view.
Result<void> add_details(const Services& services, const EffectiveMap& map, const Mapping& mapping,
                         Json& view) {
  const std::string key = services.secrets.redact(mapping.url.str());
  const Result<std::string> upstream =
      services.store.catalog().read(trouble_upstream, key, mapping);
  if (!upstream) return upstream.error();
  view["label"] = label_json(known_name_in(map, key));
  view["upstream"] = upstream->empty() ? Json() : Json(*upstream);
  view["banned"] = map.bans->find(mapping) != nullptr ||
                   map.bans->find(key, Sha256::from_hex(view.value("sha256", ""))) != nullptr;
  return {};
}

bool has_state(const Json& view, const std::string& state) {
  if (state == "banned") return view.value("banned", false);
  if (state == "changed") return view.at("upstream") == drift::changed;
  if (state == "dead")
    return view.at("upstream") == drift::gone || view.at("upstream") == drift::unreachable;
  return state.empty() || view.at("state") == state;
}

bool may_be_hash(std::string_view word) {
  constexpr std::size_t least_digits = 6;
  return word.size() >= least_digits && word.find_first_not_of("0123456789abcdefABCDEF") == npos;
}

std::string searched_text(const Secrets& secrets, const Mapping& mapping) {
  std::string text =
      fmt::format("{} {} {}", secrets.redact(mapping.url.str()), mapping.note, mapping.path);
  for (const Url& source : mapping.sources) text += " " + secrets.redact(source.str());
  return text;
}

// Appends the views of those mappings that the call's filters leave.
Result<void> add_views(const Call& call, const EffectiveMap& map,
                       std::vector<const Mapping*> mappings, Json& items) {
  const Result<bool> has_details = call.flag("details");
  if (!has_details) return has_details.error();
  const std::string state = call.parameter("state");
  const std::string words = words_in_keys(call.parameter("q"), map);
  // Only the catalog has a learned hash, so other words are looked for without it.
  const bool needs_hash = std::ranges::any_of(split(words, ' '), may_be_hash);
  MM_TRY(drop_used_if_asked(call, mappings));
  for (const Mapping* mapping : mappings) {
    const std::string text = words.empty() ? "" : searched_text(call.services.secrets, *mapping);
    if (!needs_hash && !has_all_words(text, words)) continue;
    Result<Json> view = view_of(call.services, map, *mapping);
    if (!view) return view.error();
    if (!has_all_words(text + " " + view->value("sha256", ""), words)) continue;
    if (*has_details || !state.empty()) MM_TRY(add_details(call.services, map, *mapping, *view));
    if (has_state(*view, state)) items.push_back(std::move(*view));
  }
  return {};
}

}  // namespace

Result<Json> view_of(const Services& services, const EffectiveMap& map, const Mapping& mapping) {
  if (mapping.snapshot) return snapshot_view(services, map, mapping);
  const Target target = target_of(mapping, services.secrets);
  const Result<KeyRecord> known =
      services.store.catalog().read(versions::record_of_key, target.entry());
  if (!known) return known.error();

  Json view = json_of(mapping);
  view["id"] = id_of(target.key);
  view["url"] = target.key;
  view["sources"] = Json::array();
  for (const Url& url : mapping.sources)
    view["sources"].push_back(services.secrets.redact(url.str()));
  // Add no more fields here: released commands refuse a field that they do not know.
  view["pinned"] = mapping.sha256.has_value();
  view["origin"] = origin_of(map, mapping);
  view["state"] = "pending";
  if (const std::optional<Sha256> hash = expected_hash(target, *known))
    view["sha256"] = hash->hex();

  const std::optional<Entry>& entry = known->entry;
  if (entry && is_usable(target, entry->version, known->learned) &&
      is_stored(services, entry->version)) {
    view["state"] = "stored";
    view["size"] = entry->version.size;
  } else if (mapping.reply && mapping.reply->has_body()) {
    view["state"] = "stored";
  } else if (const std::string cause = services.additions.failure(target.key); !cause.empty()) {
    view["state"] = "failed";
    view["error"] = cause;
  }
  return view;
}

std::string tag_of(const Services& services, Mapping mapping) {
  mapping.url = redacted(mapping.url, services.secrets);
  for (Url& source : mapping.sources) source = redacted(source, services.secrets);
  return fmt::format("\"{}\"", id_of(dump_json(json_of(mapping))));
}

Result<Mapping> mapping_with_id(const Call& call) {
  if (std::optional<Mapping> mapping = call.services.map.with_id(call.id))
    return std::move(*mapping);
  return Error{Errc::not_found, "no mapping has this id", "list them at /api/v1/mappings"};
}

Result<Response> list_mappings(const Call& call) {
  const Secrets& secrets = call.services.secrets;
  const std::shared_ptr<const EffectiveMap> map = call.services.map.current();
  const Result<PageRequest> page = call.page();
  if (!page) return page.error();

  Json items = Json::array();
  if (const Result<Url> url = call.url()) {
    const Mapping* mapping = mapping_with_key(*map, secrets, url->str());
    if (mapping != nullptr) MM_TRY(add_views(call, *map, {mapping}, items));
    return page_response(std::move(items), "");
  }
  // A search goes on until it has filled its page.
  const bool is_search = !call.parameter("q").empty() || !call.parameter("state").empty();
  // The cursor is a URL, which may hold a secret.
  std::string after = secrets.unseal(from_hex(page->after).value_or("")).value_or("");
  for (;;) {
    const std::size_t room = page->limit - items.size();
    std::vector<const Mapping*> mappings = mappings_after(*map, after, room + 1);
    const bool has_more = mappings.size() > room;
    if (has_more) {
      mappings.pop_back();
      after = mappings.back()->url.str();
    }
    MM_TRY(add_views(call, *map, std::move(mappings), items));
    if (!has_more || !is_search || items.size() == page->limit)
      return page_response(std::move(items), has_more ? to_hex(secrets.seal(after)) : "");
  }
}

Result<Response> get_mapping(const Call& call) {
  const Result<Mapping> mapping = mapping_with_id(call);
  if (!mapping) return mapping.error();
  const Result<bool> as_given = call.flag("as_given");
  if (!as_given) return as_given.error();
  Result<Json> view = view_of(call.services, *call.services.map.current(), *mapping);
  if (!view) return view.error();
  if (*as_given && !mapping->size) view->erase("size");
  Response response = json_response(*view);
  response.headers.add("ETag", tag_of(call.services, *mapping));
  return response;
}

}  // namespace mm::api
