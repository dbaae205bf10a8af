#include "cli/lock_file.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <vector>

#include "cli/findings.h"
#include "cli/map_editor.h"
#include "cli/map_file.h"
#include "cli/reports.h"
#include "common/encoding.h"
#include "common/text.h"
#include "common/text_encoding.h"
#include "config/fields.h"
#include "config/map_text.h"
#include "config/recording.h"
#include "config/reply_files.h"
#include "config/snapshot.h"
#include "server/formats/names.h"
#include "server/policy/secrets.h"
#include "server/policy/upstream_errors.h"

namespace mm::cli {
namespace {

bool have_other_pins(const Mapping& one, const Mapping& other) {
  return !pin_of(one).empty() && !pin_of(other).empty() && pin_of(one) != pin_of(other);
}

// An empty list includes every file already.
void widen_include(Mapping& own, const Mapping& recorded) {
  const std::vector<std::string> included = included_among(own, recorded.snapshot->include);
  const std::set<std::string_view> known(included.begin(), included.end());
  for (const std::string& file : recorded.snapshot->include) {
    if (!known.contains(file)) own.snapshot->include.push_back(file);
  }
}

Result<Mapping> merged_mapping(Mapping own, const Mapping& recorded) {
  if (have_other_pins(own, recorded)) {
    return Error{Errc::conflict,
                 fmt::format("it pins {} to {}, but the job got {}", shown(own), pin_of(own),
                             pin_of(recorded)),
                 fmt::format("if that is wanted, run this with --map: modelmirror accept {}",
                             shell_word(shown(own)))};
  }
  if (own.snapshot && recorded.snapshot) {
    widen_include(own, recorded);
  } else if (!own.sha256) {
    own.sha256 = recorded.sha256;
    own.size = recorded.size;
  }
  return own;
}

bool is_passed_already(const UrlMap& own, const Rule& rule) {
  const Result<Url> url = Url::parse(rule.match.str());
  const Rule* first = url ? own.rule_for(*url) : nullptr;
  return first != nullptr && first->action == Action::pass;
}

Result<std::string> merged_text(std::string_view text, const UrlMap& own, const UrlMap& recorded) {
  std::vector<Mapping> mappings;
  for (const auto& [url, mapping] : recorded.mappings.items()) {
    const Mapping* present = own.mappings.find(url);
    Result<Mapping> next = present != nullptr ? merged_mapping(*present, *mapping) : *mapping;
    if (!next) return next.error();
    mappings.push_back(std::move(*next));
  }
  std::vector<Rule> rules = recorded.rules;
  std::erase_if(rules, [&](const Rule& rule) { return is_passed_already(own, rule); });
  const Result<std::string> pinned = with_mappings(text, mappings);
  return pinned ? with_rules(*pinned, rules) : pinned;
}

std::string account_of(const UrlMap& before, const UrlMap& after) {
  const auto files_in = [](const UrlMap& map) {
    return std::ranges::count_if(map.mappings.items(),
                                 [](const auto& item) { return item.second->sha256.has_value(); });
  };
  const auto snapshots_in = [](const UrlMap& map) {
    return std::ranges::count_if(
        map.mappings.items(), [](const auto& item) { return item.second->snapshot.has_value(); });
  };
  const std::string replies = after.replies.empty()
                                  ? ""
                                  : fmt::format(" holds {} {} ({} new),", after.replies.size(),
                                                after.replies.size() == 1 ? "reply" : "replies",
                                                after.replies.size() - before.replies.size());
  return fmt::format("pins {} ({} new) and {} ({} new),{} and has gained {}",
                     counted(files_in(after), "file"), files_in(after) - files_in(before),
                     counted(snapshots_in(after), "snapshot"),
                     snapshots_in(after) - snapshots_in(before), replies,
                     counted(std::ssize(after.rules) - std::ssize(before.rules), "pass rule"));
}

// Only the user may put a URL with a secret into a map.
Json without_new_secrets(Json recorded, const UrlMap& own) {
  Json kept = Json::object();
  for (const auto& item : recorded["mappings"].items()) {
    const Result<Url> url = Url::parse(item.key());
    if (!url || !has_secret_query(url->str()) || own.mappings.find(url->str()) != nullptr) {
      kept[item.key()] = item.value();
      continue;
    }
    print_note(
        fmt::format("warning: {} is left out, since its query may hold a secret; if it holds none, "
                    "copy its line from the map",
                    without_query(*url)));
  }
  recorded["mappings"] = std::move(kept);
  return recorded;
}

// Packages are code in any case, and many have odd pickles among their test data.
bool is_package(const Url& url) {
  return registry_rule_for(url) != nullptr || formats::has_suffix(url.path(), ".whl .conda");
}

void add_pickle_notes(const std::string& file, const formats::Findings& findings, Json& notes) {
  if (const std::vector<std::string> names = findings.unusual_imports(); !names.empty()) {
    notes.push_back(
        fmt::format("{} has a pickle with unusual imports: {}", file, fmt::join(names, ", ")));
  }
  if (!findings.unread.empty()) {
    notes.push_back(fmt::format("{} has a pickle whose imports are not all known: {}", file,
                                findings.unread.front()));
  }
}

bool is_blank(std::string_view text) { return trim(as_utf8(text)).empty(); }

}  // namespace

Result<std::optional<UrlMap>> load_lock(const fs::path& file) {
  std::error_code absent;
  if (!fs::is_directory(fs::absolute(file, absent).parent_path(), absent)) {
    return invalid(fmt::format("there is no folder for {}", file.string()), "make it first");
  }
  const Result<std::string> text =
      fs::exists(file, absent) ? read_text_file(file, max_map_size) : std::string();
  if (!text) return text.error();
  if (is_blank(*text)) return std::optional<UrlMap>();
  Result<UrlMap> map = load_url_map(file);
  if (!map) return map.error();
  return std::optional(std::move(*map));
}

Result<UrlMap> with_lock(UrlMap map, const UrlMap& lock) {
  for (const auto& [url, locked] : lock.mappings.items()) {
    const Mapping* own = map.mappings.find(url);
    if (own != nullptr && have_other_pins(*own, *locked)) {
      return invalid(fmt::format("the map pins {} to {}, but the lock pins it to {}", shown(*own),
                                 pin_of(*own), pin_of(*locked)),
                     "remove it from one of them with: modelmirror rm URL --map FILE");
    }
    if (own == nullptr || (pin_of(*own).empty() && !pin_of(*locked).empty()))
      MM_TRY(map.mappings.put(*locked));
  }
  if (map.policy && lock.policy && map.policy->json != lock.policy->json)
    return invalid("the map and the lock have different policies",
                   "keep the policy in one of them");
  if (!map.policy) map.policy = lock.policy;
  map.replies.insert(lock.replies.begin(), lock.replies.end());
  map.rules.insert(map.rules.end(), lock.rules.begin(), lock.rules.end());
  return map;
}

void note_unusual_pickles(const AdminClient& admin, Json& answer) {
  const Result<UrlMap> map = parse_url_map(map_text(answer.at("map")));
  if (!map) return;
  Json& notes = answer.at("notes");
  std::vector<std::string> unsearched;
  for (const auto& [url, mapping] : map->mappings.items()) {
    const std::optional<Sha256>& pin = mapping->sha256;
    if (!pin || is_package(mapping->url)) continue;
    Result<formats::Findings> findings = findings_of(admin, mapping->url, *pin, false);
    if (findings && !findings->unread.empty())
      findings = findings_of(admin, mapping->url, *pin, true);
    if (!findings) continue;
    add_pickle_notes(shown(*mapping), *findings, notes);
    if (!findings->unsearched.empty()) unsearched.push_back(shown(*mapping));
  }
  if (unsearched.empty()) return;
  notes.push_back(
      fmt::format("{} could not be searched for pickles to the end, such as {}; see: modelmirror "
                  "inspect --thorough",
                  counted(std::ssize(unsearched), "file"), unsearched.front()));
}

Json map_of_recording(Json answer) {
  for (const Json& note : answer.at("notes")) print_note("warning: " + note.get<std::string>());
  return std::move(answer.at("map"));
}

Result<void> add_to_lock(const fs::path& file, const Json& recorded, Replies replies) {
  std::string account;
  const Edit add = [&](std::string_view text) -> Result<std::string> {
    const bool is_new = is_blank(text);
    const Result<UrlMap> before = is_new ? UrlMap() : parse_url_map(text);
    if (!before) return before.error();
    Json lines = without_new_secrets(recorded, *before);
    const Result<UrlMap> map = parse_url_map(map_text(lines));
    if (!map) return map.error();
    for (const auto& [name, reply] : map->replies) replies.insert_or_assign(name, reply);
    lines.erase("replies");
    const std::string whole = map_text(lines);
    Result<std::string> merged = is_new ? whole : merged_text(text, *before, *map);
    std::erase_if(replies, [&](const auto& item) { return before->replies.contains(item.first); });
    MM_TRY(copy_bodies_to(reply_folder_of(file), replies));
    for (auto& [name, reply] : replies) MM_TRY(move_body_to(reply_folder_of(file), reply));
    if (merged) merged = with_replies(*merged, replies);
    const Result<UrlMap> after = merged ? parse_url_map(*merged) : merged.error();
    if (!after) return after.error();
    account = account_of(*before, *after);
    return merged;
  };
  MM_TRY(edit_file(file, add));
  print_note(fmt::format("{} {}", file.string(), account));
  return {};
}

}  // namespace mm::cli
