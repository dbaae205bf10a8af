#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "common/json.h"
#include "common/text.h"
#include "config/fields.h"
#include "config/mapping_json.h"
#include "config/option_values.h"
#include "config/presets.h"
#include "config/reply_files.h"
#include "config/source_template.h"
#include "config/url_map.h"

namespace mm {
namespace {

using Json = nlohmann::json;

constexpr auto map_fields = std::to_array<std::string_view>(
    {"version", "base", "mappings", "replies", "rules", "presets", "policy"});
constexpr auto rule_fields = std::to_array<std::string_view>(
    {"match", "action", "ttl", "sources", "ignore_query", "validate", "note"});

Result<Action> parse_action(std::string_view name) {
  if (iequals(name, "mirror")) return Action::mirror;
  if (iequals(name, "pass")) return Action::pass;
  if (iequals(name, "deny")) return Action::deny;
  if (iequals(name, "record")) return Action::record;
  if (name.empty()) return invalid("\"action\" is missing", "set it to mirror, pass or deny");
  return unknown_name("action", name,
                      std::to_array<std::string_view>({"mirror", "pass", "deny", "record"}));
}

Result<void> read_ttl(const Json& object, Rule& rule) {
  const Json* value = find_field(object, "ttl");
  if (value == nullptr) return {};
  const std::string text = scalar_text(*value);
  const Result<Duration> ttl = iequals(text, "forever") ? forever : parse_duration(text);
  if (!ttl)
    return invalid("\"ttl\": " + ttl.error().cause, "write it like 30s, 10m, 7d or forever");
  rule.ttl = *ttl;
  return {};
}

Result<void> read_mirror_fields(const Json& object, std::string_view base, Rule& rule) {
  MM_TRY(read_ttl(object, rule));
  if (const Json* value = find_field(object, "validate")) {
    const Result<bool> validates = parse_switch(scalar_text(*value));
    if (!validates) return located("\"validate\"", validates.error());
    rule.validates = *validates;
  }
  const auto ignored = list_field(object, "ignore_query");
  if (!ignored) return ignored.error();
  rule.ignore_query.assign(ignored->begin(), ignored->end());
  const auto sources = list_field(object, "sources");
  if (!sources) return sources.error();
  for (const std::string_view source : *sources) {
    Result<std::string> expanded = expand_base(source, base);
    if (!expanded) return expanded.error();
    MM_TRY(check_source_template(*expanded, rule.match.wildcards()));
    rule.sources.push_back(std::move(*expanded));
  }
  return {};
}

Result<Rule> read_rule(const Json& object, std::string_view base) {
  if (!object.is_object())
    return wrong_type("it", object, R"(an object with "match" and "action")");
  MM_TRY(check_fields(object, rule_fields));
  for (const std::string_view name : {"match", "action", "note"}) MM_TRY(text_field(object, name));
  const std::string_view match = *text_field(object, "match");
  if (match.empty()) {
    return invalid("\"match\" is missing", "give a pattern such as https://example.com/**");
  }
  Result<Pattern> pattern = Pattern::parse(match);
  if (!pattern) return pattern.error();
  const Result<Action> action = parse_action(*text_field(object, "action"));
  if (!action) return action.error();

  Rule rule{.match = std::move(*pattern),
            .action = *action,
            .note = std::string(*text_field(object, "note"))};
  MM_TRY(read_mirror_fields(object, base, rule));
  if (*action != Action::mirror &&
      (rule.ttl || !rule.sources.empty() || !rule.ignore_query.empty() || !rule.validates)) {
    return invalid(
        R"("ttl", "sources", "ignore_query" and "validate" apply only to what is mirrored)",
        R"(remove them, or set "action" to "mirror")");
  }
  return rule;
}

Result<void> read_rules(const Json& document, UrlMap& map) {
  const Json* rules = find_field(document, "rules");
  if (rules == nullptr) return {};
  if (!rules->is_array()) return wrong_type("\"rules\"", *rules, "a list of rules");
  for (const Json& object : *rules) {
    Result<Rule> rule = read_rule(object, map.base);
    if (!rule) return located(fmt::format("rule {}", map.rules.size() + 1), rule.error());
    map.rules.push_back(std::move(*rule));
  }
  return {};
}

Result<void> read_presets(const Json& document, UrlMap& map) {
  const auto names = list_field(document, "presets");
  if (!names) return names.error();
  const std::ptrdiff_t own_rules = std::ssize(map.rules);
  for (auto name = names->begin(); name != names->end(); ++name) {
    if (std::find(names->begin(), name, *name) != name) continue;
    const Result<std::vector<Rule>> rules = preset_rules(lower(*name));
    if (!rules) return rules.error();
    // "models" mirrors some of what "git" passes.
    map.rules.insert(iequals(*name, "git") ? map.rules.begin() + own_rules : map.rules.end(),
                     rules->begin(), rules->end());
  }
  return {};
}

Result<void> add_mapping(std::string_view key, const Json& value, UrlMap& map) {
  Result<Mapping> mapping = read_mapping(key, value, map.base);
  if (!mapping) return mapping.error();
  const Mapping* earlier = map.mappings.find(mapping->url.str());
  if (earlier == nullptr) return map.mappings.put(std::move(*mapping));
  if (*earlier == *mapping) return {};
  return invalid(fmt::format("another key also means {}, and has another value",
                             quoted_url(earlier->url.str())),
                 "keep only one of them");
}

Result<void> read_mappings(Json& mappings, UrlMap& map) {
  if (!mappings.is_object()) {
    return wrong_type("\"mappings\"", mappings, "an object whose keys are URLs");
  }
  // Each member is freed once it is read, so that its memory serves the next mapping.
  auto& members = mappings.get_ref<Json::object_t&>();
  for (; !members.empty(); members.erase(members.begin())) {
    const auto& [key, value] = *members.begin();
    const Result<void> added = add_mapping(key, value, map);
    if (!added) return located("mapping of " + quoted_url(key), added.error());
  }
  return {};
}

Result<void> read_replies(const Json& document, UrlMap& map) {
  const Json* replies = find_field(document, "replies");
  if (replies == nullptr) return {};
  if (!replies->is_object()) return wrong_type("\"replies\"", *replies, "an object");
  if (replies->size() > max_replies)
    return invalid(fmt::format("the map has over {} replies", max_replies),
                   "give each job a map of its own");
  for (const auto& item : replies->items()) {
    const std::string place = "reply to " + quoted_url(item.key());
    const Result<RecordedReply> reply = read_reply(item.key(), item.value());
    if (!reply) return located(place, reply.error());
    if (!map.replies.emplace(reply->key.name(), *reply).second)
      return located(place,
                     invalid("another name means the same request", "keep only one of them"));
    map.reply_hosts.emplace(reply->key.url.host(), reply->key.url.port());
  }
  return {};
}

Result<void> read_map_policy(const Json& document, UrlMap& map) {
  const Json* object = find_field(document, "policy");
  if (object == nullptr) return {};
  Result<ModelPolicy> policy = read_policy(*object);
  if (!policy) return located("\"policy\"", policy.error());
  map.policy = std::make_shared<const ModelPolicy>(std::move(*policy));
  return {};
}

// Version 2 adds replies.
Result<void> check_version(const Json& document) {
  const Json* version = find_field(document, "version");
  if (version == nullptr) return invalid("\"version\" is missing", "add \"version\": 1");
  if (scalar_text(*version) == "1" || scalar_text(*version) == "2") return {};
  return invalid(fmt::format("\"version\" is {}, and this modelmirror reads only versions 1 and 2",
                             printable(dump_json(*version).substr(0, 20))),
                 "write \"version\": 1, or upgrade modelmirror");
}

Result<void> read_base(const Json& document, UrlMap& map) {
  const Result<std::string_view> text = text_field(document, "base");
  if (!text) return text.error();
  if (text->empty()) return {};
  const Result<Url> base = Url::parse(*text);
  if (!base) return located("\"base\"", base.error());
  if (text->find('?') != std::string_view::npos) {
    return invalid("\"base\" has a query", "put it on each source instead");
  }
  map.base = trim(base->str(), "/");
  return {};
}

Result<void> read_full_form(Json& document, UrlMap& map) {
  // A newer version may have fields that we do not know, and the version error is more useful.
  if (document.contains("version")) MM_TRY(check_version(document));
  MM_TRY(check_fields(document, map_fields));
  MM_TRY(check_version(document));
  MM_TRY(read_base(document, map));
  if (!document["mappings"].is_null()) MM_TRY(read_mappings(document["mappings"], map));
  MM_TRY(read_replies(document, map));
  MM_TRY(read_rules(document, map));
  MM_TRY(read_map_policy(document, map));
  return read_presets(document, map);
}

}  // namespace

Result<UrlMap> parse_url_map(std::string_view text) {
  if (text.size() > max_map_size) {
    return Error{.code = Errc::too_large,
                 .cause = "the map is over the limit of " + format_size(max_map_size),
                 .remedy = "replace groups of mappings with rules"};
  }
  Result<Json> document = parse_json(text);
  if (!document) return document.error();
  if (!document->is_object()) {
    return wrong_type("the map", *document, R"(an object, such as {"version": 1})");
  }
  const bool is_flat = std::ranges::none_of(
      map_fields, [&](std::string_view field) { return document->contains(field); });
  UrlMap map;
  MM_TRY(is_flat ? read_mappings(*document, map) : read_full_form(*document, map));
  return map;
}

Result<UrlMap> load_url_map(const std::filesystem::path& file) {
  const Result<std::string> text = read_text_file(file, max_map_size);
  if (!text) return text.error();
  Result<UrlMap> map = parse_url_map(*text);
  if (!map) return located(file.string(), map.error());
  for (auto& [name, reply] : map->replies) {
    if (!reply.text) reply.file = reply_folder_of(file) / reply.sha256.hex();
  }
  return map;
}

}  // namespace mm
