#include "config/map_text.h"

#include <fmt/format.h>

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
    {"version", "base", "mappings", "rules", "presets", "match", "action", "ttl", "commit",
     "include", "sha256", "size", "sources", "ignore_query", "validate", "path", "note"});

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

// A URL may be there in several spellings. The last comes first, so that edits move no other.
std::vector<std::size_t> places_of(const Outline& mappings, const Url& url) {
  std::vector<std::size_t> places;
  for (std::size_t at = mappings.members.size(); at-- > 0;) {
    const Result<Url> key = url_named(mappings.members[at].key);
    if (key && *key == url) places.push_back(at);
  }
  return places;
}

// Sets the fields of an object one by one, and only those that differ.
void change_fields(std::string& text, std::size_t begin, const Json& before, const Json& after) {
  for (const std::string& field : ordered_keys(after)) {
    if (before.contains(field) && before[field] == after[field]) continue;
    const Outline object = outline_of(text, begin);
    if (const Outline::Member* member = object.find(field)) {
      text.replace(member->value.begin, member->value.size(), inline_text(after[field]));
    } else {
      insert_member(text, object, object.members.size(),
                    member_text(field, inline_text(after[field])));
    }
  }
  for (const std::string& field : ordered_keys(before)) {
    const Outline object = outline_of(text, begin);
    const Outline::Member* member = object.find(field);
    if (member != nullptr && !after.contains(field)) {
      erase_member(text, object, member - object.members.data());
    }
  }
}

std::size_t sorted_place(const Outline& mappings, const std::string& key) {
  const auto& members = mappings.members;
  if (!std::ranges::is_sorted(members, {}, &Outline::Member::key)) return members.size();
  return std::ranges::lower_bound(members, key, {}, &Outline::Member::key) - members.begin();
}

void set_mapping(std::string& text, const UrlMap& map, const Mapping& mapping) {
  const Outline mappings = outline_of_mappings(text);
  const Json value = value_of(mapping, map.base);
  const Mapping* present = map.mappings.find(mapping.url.str());
  if (present == nullptr) {
    const std::string key = key_of(mapping);
    insert_member(text, mappings, sorted_place(mappings, key),
                  member_text(key, inline_text(value)));
    return;
  }
  for (const std::size_t place : places_of(mappings, mapping.url)) {
    const ByteRange old = mappings.members[place].value;
    if (text[old.begin] == '{' && !outline_of(text, old.begin).members.empty()) {
      change_fields(text, old.begin, value_of(*present, map.base), value);
    } else {
      text.replace(old.begin, old.size(), inline_text(value));
    }
  }
}

template <class Change>
Result<std::string> edited(std::string_view original, Change change) {
  std::string text = as_utf8(original);
  if (trim(text).empty()) text = new_map;
  const Result<UrlMap> before = parse_url_map(text);
  if (!before) return before.error();
  MM_TRY(change(text, *before));
  MM_TRY(parse_url_map(text));
  constexpr std::string_view bom = "\xef\xbb\xbf";
  return original.starts_with(bom) ? std::string(bom) + text : text;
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
  constexpr std::array actions = {"mirror", "pass", "deny"};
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
    const bool is_long = (key == "mappings" || key == "rules") && !value.empty();
    fields.push_back(member_text(
        key, is_long ? fmt::format("{}\n    {}\n  {}", brackets.front(),
                                   fmt::join(inline_parts(value), ",\n    "), brackets.back())
                     : inline_text(value)));
  }
  return fmt::format("{{\n  {}\n}}\n", fmt::join(fields, ",\n  "));
}

Result<std::string> with_mappings(std::string_view text, std::span<const Mapping> mappings) {
  return edited(text, [&](std::string& changed, const UrlMap& map) {
    for (const Mapping& mapping : mappings) {
      const Mapping* present = map.mappings.find(mapping.url.str());
      if (present == nullptr || *present != mapping) set_mapping(changed, map, mapping);
    }
    return Result<void>();
  });
}

Result<std::string> without_mapping(std::string_view text, const Url& url) {
  return edited(text, [&](std::string& changed, const UrlMap& map) -> Result<void> {
    if (map.mappings.find(url.str()) == nullptr) {
      return Error{Errc::not_found, "it has no mapping of " + quoted_url(url.str()),
                   "see which it has with: modelmirror ls --map FILE"};
    }
    for (const std::size_t place : places_of(outline_of_mappings(changed), url)) {
      erase_member(changed, outline_of_mappings(changed), place);
    }
    return {};
  });
}

Result<std::string> with_rules(std::string_view text, std::span<const Rule> rules) {
  return edited(text, [&](std::string& changed, const UrlMap& map) {
    for (const Rule& rule : rules) {
      const auto is_same = [&](const Rule& other) { return other.match.str() == rule.match.str(); };
      if (std::ranges::any_of(map.rules, is_same)) continue;
      if (!is_full_form(outline_of(changed))) {
        changed = fmt::format("{{\n  \"version\": 1,\n  \"mappings\": {}\n}}\n", changed);
      }
      const Outline list = outline_of_field(changed, "rules", "[]");
      insert_member(changed, list, list.members.size(), inline_text(json_of(rule)));
    }
    return Result<void>();
  });
}

}  // namespace mm
