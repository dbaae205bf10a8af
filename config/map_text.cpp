#include "config/map_text.h"

#include <fmt/format.h>

#include <map>
#include <set>
#include "common/json.h"
#include "common/text_encoding.h"
#include "common/units.h"
#include "config/json_outline.h"
#include "config/mapping_json.h"
#include "config/snapshot.h"

namespace mm {
namespace {

using Json = nlohmann::json;

constexpr std::string_view new_map = "{\n  \"version\": 1,\n  \"mappings\": {}\n}\n";
constexpr auto field_order = std::to_array<std::string_view>(
    {"version",      "base",    "mappings",     "replies",  "rules",   "presets", "request",
     "request_type", "status",  "links",        "cookies",  "match",   "action",  "ttl",
     "commit",       "include", "sha256",       "size",     "sources", "accept",  "headers",
     "text",         "reply",   "ignore_query", "validate", "path",    "note"});

std::vector<std::string> ordered_keys(const Json& object) {
  std::vector<std::string> keys;
  for (const auto& member : object.items()) keys.push_back(member.key());
  std::ranges::sort(keys, {}, [](const std::string& key) {
    return std::pair(std::ranges::find(field_order, key), std::string_view(key));
  });
  return keys;
}

std::string member_text(const std::string& key, std::string_view value) {
  return fmt::format("{}: {}", dump_json(key), value);
}

std::vector<std::string> inline_parts(const Json& container) {
  std::vector<std::string> parts;
  if (container.is_array()) {
    for (const Json& item : container) parts.push_back(inline_text(item));
    return parts;
  }
  for (const std::string& key : ordered_keys(container)) {
    parts.push_back(member_text(key, inline_text(container[key])));
  }
  return parts;
}

bool is_full_form(const Outline& root) { return root.find("version") != nullptr; }

void make_full_form(std::string& text) {
  if (!is_full_form(outline_of(text)))
    text = fmt::format("{{\n  \"version\": 1,\n  \"mappings\": {}\n}}\n", text);
}

// The container that a field of a full map has, which is made if need be.
Outline outline_of_field(std::string& text, const std::string& field, const std::string& empty) {
  const Outline root = outline_of(text);
  const Outline::Member* member = root.find(field);
  if (member != nullptr && text[member->value.begin] == empty.front()) {
    return outline_of(text, member->value.begin);
  }
  if (member != nullptr) {
    text.replace(member->value.begin, member->value.size(), empty);
  } else {
    insert_member(text, root, root.members.size(), member_text(field, empty));
  }
  return outline_of_field(text, field, empty);
}

Outline outline_of_mappings(std::string& text) {
  Outline root = outline_of(text);
  return is_full_form(root) ? outline_of_field(text, "mappings", "{}") : root;
}

// The members' positions by URL, which may appear in several spellings. The last comes first, so
// that erasing one moves no other.
TextMap<std::vector<std::size_t>> places_in(const Outline& mappings) {
  TextMap<std::vector<std::size_t>> places;
  for (std::size_t at = mappings.members.size(); at-- > 0;) {
    if (const Result<Url> url = url_named(mappings.members[at].key))
      places[url->str()].push_back(at);
  }
  return places;
}

// A list of several lines that only grows keeps those lines, and the comments in them.
void change_value(std::string& text, ByteRange old, const Json& before, const Json& after) {
  const bool only_grows = before.is_array() && after.is_array() && before.size() < after.size() &&
                          std::equal(before.begin(), before.end(), after.begin());
  const std::string_view written = std::string_view(text).substr(old.begin, old.size());
  if (!only_grows || !written.starts_with('[') ||
      (written.find('\n') == npos && written.find("/*") == npos)) {
    text.replace(old.begin, old.size(), inline_text(after));
    return;
  }
  for (std::size_t at = before.size(); at < after.size(); ++at) {
    const Outline list = outline_of(text, old.begin);
    insert_member(text, list, list.members.size(), inline_text(after[at]));
  }
}

// Sets the fields of an object one by one, and only those that differ.
void change_fields(std::string& text, const Json& before, const Json& after) {
  for (const std::string& field : ordered_keys(after)) {
    if (before.contains(field) && before[field] == after[field]) continue;
    const Outline object = outline_of(text);
    if (const Outline::Member* member = object.find(field)) {
      change_value(text, member->value, before.value(field, Json()), after[field]);
    } else {
      insert_member(text, object, object.members.size(),
                    member_text(field, inline_text(after[field])));
    }
  }
  for (const std::string& field : ordered_keys(before)) {
    const Outline object = outline_of(text);
    const Outline::Member* member = object.find(field);
    if (member != nullptr && !after.contains(field)) {
      erase_member(text, object, member - object.members.data());
    }
  }
}

std::string changed_value(std::string text, const Json& before, const Json& after) {
  if (!text.starts_with('{') || outline_of(text).members.empty()) return inline_text(after);
  change_fields(text, before, after);
  return text;
}

// The mappings that are new or differ from the map's. Of several for one URL, the last counts.
std::vector<const Mapping*> changes_among(std::span<const Mapping> mappings, const UrlMap& map) {
  std::vector<const Mapping*> changes;
  std::set<std::string_view> seen;
  for (std::size_t at = mappings.size(); at-- > 0;) {
    const Mapping& mapping = mappings[at];
    const Mapping* present = map.mappings.find(mapping.url.str());
    if (seen.insert(mapping.url.str()).second && (present == nullptr || *present != mapping))
      changes.push_back(&mapping);
  }
  std::ranges::reverse(changes);
  return changes;
}

// New members are inserted in order if the keys are sorted, and otherwise appended.
std::vector<Splice> additions(std::string_view text, const Outline& outline,
                              std::vector<std::pair<std::string, Json>> added) {
  const auto& members = outline.members;
  const bool is_sorted = std::ranges::is_sorted(members, {}, &Outline::Member::key);
  if (is_sorted) std::ranges::sort(added, {}, &std::pair<std::string, Json>::first);
  std::map<std::size_t, std::vector<std::string>> by_place;
  for (const auto& [key, value] : added) {
    const auto next = is_sorted ? std::ranges::lower_bound(members, key, {}, &Outline::Member::key)
                                : members.end();
    by_place[next - members.begin()].push_back(member_text(key, inline_text(value)));
  }
  std::vector<Splice> splices;
  for (const auto& [place, texts] : by_place)
    std::ranges::move(insertion(text, outline, place, texts), std::back_inserter(splices));
  return splices;
}

void set_mappings(std::string& text, const UrlMap& map, std::span<const Mapping* const> mappings) {
  const Outline outline = outline_of_mappings(text);
  const TextMap<std::vector<std::size_t>> places = places_in(outline);
  std::vector<std::pair<std::string, Json>> added;
  std::vector<Splice> splices;
  for (const Mapping* mapping : mappings) {
    const Json value = value_of(*mapping, map.base);
    const Mapping* present = map.mappings.find(mapping->url.str());
    if (present == nullptr) {
      added.emplace_back(key_of(*mapping), value);
      continue;
    }
    for (const std::size_t place : places.at(mapping->url.str())) {
      const ByteRange old = outline.members[place].value;
      splices.push_back({old, changed_value(text.substr(old.begin, old.size()),
                                            value_of(*present, map.base), value)});
    }
  }
  std::ranges::move(additions(text, outline, std::move(added)), std::back_inserter(splices));
  apply_splices(text, splices);
}

void erase_members(std::string& text, const Outline& outline, auto is_unwanted) {
  std::vector<std::size_t> places;
  for (std::size_t at = 0; at < outline.members.size(); ++at) {
    if (is_unwanted(outline.members[at])) places.push_back(at);
  }
  apply_splices(text, erasure(text, outline, places));
}

template <class Change>
Result<std::string> edited(std::string_view original, Change change) {
  std::string text = as_utf8(original);
  if (trim(text).empty()) text = new_map;
  const Result<UrlMap> before = parse_url_map(text);
  if (!before) return before.error();
  MM_TRY(change(text, *before));
  MM_TRY(parse_url_map(text));
  return original.starts_with(utf8_bom) ? std::string(utf8_bom) + text : text;
}

}  // namespace

std::string key_of(const Mapping& mapping) {
  return mapping.snapshot ? name_of(mapping) : mapping.url.spelling();
}

Json value_of(const Mapping& mapping, std::string_view base) {
  Json value = json_of(mapping);
  value.erase("url");
  if (mapping.snapshot) return value;
  value.erase("path");
  for (std::size_t at = 0; at < mapping.sources.size() && !base.empty(); ++at) {
    const std::string& source = mapping.sources[at].spelling();
    if (source.starts_with(fmt::format("{}/", base))) {
      value["sources"][at] = "{BASE}" + source.substr(base.size());
    }
  }
  const Result<Mapping> implied = read_mapping(mapping.url.str(), value, base);
  if (!implied || implied->path != mapping.path) value["path"] = mapping.path;
  return value;
}

Json json_of(const Rule& rule) {
  constexpr std::array actions = {"mirror", "pass", "deny", "record"};
  Json object = {{"match", rule.match.str()},
                 {"action", actions.at(static_cast<std::size_t>(rule.action))}};
  if (rule.ttl) object["ttl"] = rule.ttl == forever ? "forever" : format_duration(*rule.ttl);
  if (!rule.sources.empty()) object["sources"] = rule.sources;
  if (!rule.ignore_query.empty()) object["ignore_query"] = rule.ignore_query;
  if (!rule.validates) object["validate"] = false;
  if (!rule.note.empty()) object["note"] = rule.note;
  return object;
}

std::string inline_text(const Json& value) {
  if (!value.is_structured()) return dump_json(value);
  const std::string parts = fmt::format("{}", fmt::join(inline_parts(value), ", "));
  return value.is_array() ? "[" + parts + "]" : "{" + parts + "}";
}

std::string map_text(const Json& document) {
  std::vector<std::string> fields;
  for (const std::string& key : ordered_keys(document)) {
    const Json& value = document[key];
    const std::string_view brackets = value.is_array() ? "[]" : "{}";
    const bool is_long =
        (key == "mappings" || key == "replies" || key == "rules") && !value.empty();
    fields.push_back(member_text(
        key, is_long ? fmt::format("{}\n    {}\n  {}", brackets.front(),
                                   fmt::join(inline_parts(value), ",\n    "), brackets.back())
                     : inline_text(value)));
  }
  return fmt::format("{{\n  {}\n}}\n", fmt::join(fields, ",\n  "));
}

Result<std::string> with_mappings(std::string_view text, std::span<const Mapping> mappings) {
  return edited(text, [&](std::string& changed, const UrlMap& map) {
    const std::vector<const Mapping*> changes = changes_among(mappings, map);
    if (!changes.empty()) set_mappings(changed, map, changes);
    return Result<void>();
  });
}

Result<std::string> without_mappings(std::string_view text, std::span<const Url> urls) {
  std::set<std::string> unwanted;
  for (const Url& url : urls) unwanted.insert(url.str());
  return edited(text, [&](std::string& changed, const UrlMap& /*map*/) {
    erase_members(changed, outline_of_mappings(changed), [&](const Outline::Member& member) {
      const Result<Url> key = url_named(member.key);
      return key && unwanted.contains(key->str());
    });
    return Result<void>();
  });
}

Result<std::string> with_rules(std::string_view text, std::span<const Rule> rules) {
  return edited(text, [&](std::string& changed, const UrlMap& map) {
    std::set<std::string> patterns;
    for (const Rule& rule : map.rules) patterns.insert(rule.match.str());
    std::vector<std::string> added;
    for (const Rule& rule : rules) {
      if (patterns.insert(rule.match.str()).second) added.push_back(inline_text(json_of(rule)));
    }
    if (added.empty()) return Result<void>();
    make_full_form(changed);
    const Outline list = outline_of_field(changed, "rules", "[]");
    apply_splices(changed, insertion(changed, list, list.members.size(), added));
    return Result<void>();
  });
}

Result<std::string> with_policy(std::string_view text, const ModelPolicy& policy) {
  return edited(text, [&](std::string& changed, const UrlMap& map) {
    if (map.policy) return Result<void>();
    make_full_form(changed);
    outline_of_field(changed, "policy", inline_text(json_or_null(policy.json)));
    return Result<void>();
  });
}

Result<std::string> with_replies(std::string_view text, const Replies& replies) {
  if (replies.empty()) return std::string(text);
  const Result<std::string> rest = without_replies(text, replies);
  if (!rest) return rest.error();
  return edited(*rest, [&](std::string& changed, const UrlMap& /*map*/) {
    make_full_form(changed);
    const ByteRange version = outline_of(changed).find("version")->value;
    changed.replace(version.begin, version.size(), "2");
    std::vector<std::pair<std::string, Json>> added;
    for (const auto& [name, reply] : replies) added.emplace_back(name, json_of(reply));
    const Outline outline = outline_of_field(changed, "replies", "{}");
    apply_splices(changed, additions(changed, outline, std::move(added)));
    return Result<void>();
  });
}

Result<std::string> without_replies(std::string_view text, const Replies& replies) {
  return edited(text, [&](std::string& changed, const UrlMap& map) {
    if (map.replies.empty()) return Result<void>();
    const Json members = parse_json(changed).value().at("replies");
    erase_members(changed, outline_of_field(changed, "replies", "{}"),
                  [&](const Outline::Member& member) {
                    return replies.contains(
                        read_reply(member.key, members.at(member.key)).value().key.name());
                  });
    return Result<void>();
  });
}

}  // namespace mm
