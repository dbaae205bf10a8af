#include "cli/commands/bundle_map.h"

#include <fmt/format.h>

#include <algorithm>

#include "common/json.h"
#include "config/map_text.h"
#include "server/policy/secrets.h"

namespace mm::cli {
namespace {

// What a wildcard or a placeholder stands for is the client's, and not in the map.
bool template_has_secret(std::string text) {
  std::erase_if(text, [](char c) { return c == '*' || c == '{' || c == '}'; });
  return has_secret_query(text);
}

// True if a word of the text, comments and notes included, has a secret and is not a mapped URL.
bool mentions_secret(std::string_view text, const UrlMap& map) {
  for (std::size_t at = text.find('?'); at != npos; at = text.find('?', at)) {
    const std::size_t begin = text.find_last_of("\" \t\r\n", at) + 1;
    at = std::min(text.find_first_of("\" \t\r\n", at), text.size());
    const std::string word(text.substr(begin, at - begin));
    const Result<Url> url = Url::parse(word);
    if (template_has_secret(word) && (!url || map.mappings.find(url->str()) == nullptr))
      return true;
  }
  return false;
}

void drop_secrets(Mapping& mapping) {
  const auto is_secret = [&](const Url& source) {
    return source != mapping.url && has_secret_query(source.str());
  };
  if (std::erase_if(mapping.sources, is_secret) != 0)
    print_note(shown(mapping) + " has a source that may hold a secret, which is left out");
  if (mentions_secret(mapping.note, {})) mapping.note.clear();
}

// Without its source, a rule would mirror other bytes, so it denies instead.
Json rules_without_secrets(const Json& rules) {
  Json kept = Json::array();
  for (const Json& rule : rules) {
    const std::string match = text_of(rule, "match");
    if (!mentions_secret(dump_json(rule), {})) {
      kept.push_back(rule);
      continue;
    }
    print_note(
        fmt::format("the rule for {} may hold a secret, which is left out", cut(match, '?').first));
    if (template_has_secret(match)) continue;
    kept.push_back({{"match", match},
                    {"action", "deny"},
                    {"note", "this rule held a secret, so it was not bundled"}});
  }
  return kept;
}

Result<Json> rules_of(const MapEditor& editor) {
  if (!editor.has_file()) return editor.admin().list("/rules");
  Json rules = Json::array();
  for (const Rule& rule : editor.map().rules) rules.push_back(json_of(rule));
  return rules;
}

}  // namespace

Result<std::string> map_for_bundle(const MapEditor& editor, std::vector<Mapping> mappings,
                                   const Replies& replies) {
  for (Mapping& mapping : mappings) drop_secrets(mapping);
  if (editor.has_file()) {
    const Result<std::string> own = read_text_file(editor.file(), max_map_size);
    Result<std::string> text = own ? with_mappings(*own, mappings) : own;
    if (!text) return text;
    if (!mentions_secret(*text, editor.map()))
      return replies.size() == editor.map().replies.size() ? text : with_replies(*text, replies);
  }
  const Result<Json> rules = rules_of(editor);
  if (!rules) return rules.error();
  Json map = {{"version", 1}, {"rules", rules_without_secrets(*rules)}};
  if (const auto& policy = editor.map().policy) {
    map["policy"] = json_or_null(policy->json);
    // Without its exceptions a policy only refuses more.
    if (mentions_secret(policy->json, {})) {
      print_note("the policy's exceptions and note may hold a secret, and are left out");
      for (const char* field : {"except", "note"}) map["policy"].erase(field);
    }
  }
  for (const Mapping& mapping : mappings) map["mappings"][key_of(mapping)] = value_of(mapping, "");
  return with_replies(map_text(map), replies);
}

}  // namespace mm::cli
