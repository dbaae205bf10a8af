#include <string>
#include <utility>
#include <vector>

#include "cli/batch.h"
#include "cli/change_details.h"
#include "cli/commands/commands.h"
#include "cli/document_changes.h"
#include "cli/map_file.h"
#include "cli/replies.h"
#include "common/json.h"
#include "config/fields.h"
#include "config/map_text.h"
#include "config/reply_files.h"
#include "server/policy/secrets.h"

namespace mm::cli {
namespace {

struct MapVersion {
  UrlMap map;
  Json settings = Json::object();  // Every field but the entries.
};

// The file is read only once, since it may be a pipe from `git show`.
Result<MapVersion> read_version(const fs::path& file, const fs::path& other) {
  const Result<std::string> text = read_text_file(file, max_map_size);
  if (!text) return text.error();
  if (trim(*text).empty()) return MapVersion();
  Result<UrlMap> map = parse_url_map(*text);
  if (!map) return located(file.string(), map.error());
  for (auto& [name, reply] : map->replies) {
    if (reply.text) continue;
    reply.file = reply_folder_of(file) / reply.sha256.hex();
    if (std::error_code absent; !fs::exists(reply.file, absent))
      reply.file = reply_folder_of(other) / reply.sha256.hex();
  }
  Json settings = parse_json(*text).value();
  if (!settings.contains("version")) settings.clear();
  for (const char* field : {"version", "mappings", "replies"}) settings.erase(field);
  return MapVersion{std::move(*map), std::move(settings)};
}

// A rule's source may be a signed link.
void hide_secrets(Json& value) {
  if (value.is_structured()) {
    for (Json& member : value) hide_secrets(member);
  } else if (value.is_string() && has_credential_query(value.get<std::string>())) {
    const std::string url = value.get<std::string>();
    value = url.substr(0, url.find('?')) + "?…";
  }
}

std::vector<std::string> items_of_setting(Json value) {
  hide_secrets(value);
  std::vector<std::string> items;
  for (const Json& item : value.is_object() ? Json::array({value}) : value)
    items.push_back(inline_text(item));
  return items;
}

// A reviewer must see a new rule, since it can let anything through.
std::vector<EntryChange> changed_settings(const Json& before, const Json& after) {
  Json fields = before;
  fields.update(after);
  std::vector<EntryChange> changes;
  for (const auto& field : fields.items()) {
    std::vector<std::string> lines =
        changes_in_lines(items_of_setting(member_in(before, field.key())),
                         items_of_setting(member_in(after, field.key())));
    if (lines.empty()) continue;
    changes.push_back({.kind = EntryName::Kind::setting,
                       .name = field.key(),
                       .state = "changed",
                       .details = std::move(lines)});
  }
  return changes;
}

Result<std::vector<EntryChange>> compare_maps(const Arguments& arguments) {
  const Result<unsigned> threads = parallelism(arguments);
  const Result<fs::path> file = threads ? map_file_of(arguments, "NEW") : threads.error();
  const Result<MapVersion> before = file ? read_version(arguments.one("OLD"), *file) : file.error();
  if (!before) return before.error();
  const Result<MapVersion> after = read_version(*file, arguments.one("OLD"));
  if (!after) return after.error();
  std::vector<EntryChange> changes = changed_settings(before->settings, after->settings);

  const EntryGroups old_groups = entry_groups_of(mappings_of(before->map), before->map.replies);
  const EntryGroups new_groups = entry_groups_of(mappings_of(after->map), after->map.replies);
  const std::vector<GroupPair> pairs = differing_groups(old_groups, new_groups);
  if (pairs.empty()) return changes;
  std::error_code absent;
  const Result<MapEditor> editor =
      MapEditor::open(arguments, fs::is_regular_file(*file, absent) ? *file : fs::path());
  if (!editor) return editor.error();
  const std::size_t first = changes.size();
  changes.resize(first + pairs.size());
  in_parallel(editor->admin(), pairs.size(), *threads, [&](std::size_t at) {
    changes[first + at] = describe_change(*editor, pairs[at], arguments.has("--fetch"));
  });
  return changes;
}

Result<Exit> map_diff(const Arguments& arguments) {
  const Result<std::vector<EntryChange>> changes = compare_maps(arguments);
  if (!changes) return changes.error();
  if (arguments.wants_json()) {
    Json items = Json::array();
    for (const EntryChange& change : *changes) items.push_back(json_of(change));
    print_json({{"items", items}});
  } else {
    MM_TRY(write_result(arguments, arguments.has(markdown_parameter.name)
                                       ? markdown_of(*changes)
                                       : plain_text_of(*changes)));
  }
  return changes->empty() || !arguments.has("--exit-code") ? Exit::success : Exit::no;
}

}  // namespace

Command map_diff_command() {
  return {.name = "map diff",
          .summary = "Tell which models, images, repositories and replies differ between two maps",
          .example = "modelmirror map diff <(git show main:url_map.json) url_map.json --markdown",
          .scope = Scope::client,
          .parameters = {{"OLD", "", "The map as it was", true},
                         {"NEW", "", "The map as it is (default: url_map.json)"},
                         markdown_parameter,
                         {"--fetch", "", "Download the files that are not stored, to look inside"},
                         {"--exit-code", "", "Exit with 1 if the maps differ"},
                         parallel_parameter},
          .run = map_diff};
}

}  // namespace mm::cli
