#include <fmt/format.h>

#include <set>

#include "cli/commands/commands.h"
#include "cli/map_editor.h"
#include "cli/reports.h"

namespace mm::cli {
namespace {

std::string file_line(const Json& item) {
  const std::string hash = text_of(item, item.contains("commit") ? "commit" : "sha256");
  return fmt::format("{:<8} {:<12} {:>10}  {}", text_of(item, "state"),
                     hash.empty() ? "-" : hash.substr(0, 12), size_text(item, "size"),
                     name_in(item));
}

std::string job_line(const Json& item) {
  return fmt::format("{}  {:>7} requests {:>5} files  {}", text_of(item, "last_seen"),
                     text_of(item, "requests"), text_of(item, "files"), text_of(item, "job"));
}

std::string traffic_line(const Json& item) {
  const std::string hash = text_of(item, "sha256");
  return fmt::format("{:<64}  {}", hash.empty() ? text_of(item, "kind") : hash, name_in(item));
}

std::string unmapped_line(const Json& item) {
  return fmt::format("{:>7} requests {:>7} refused  {}", text_of(item, "requests"),
                     text_of(item, "refused"), name_in(item));
}

// The mappings, and then what is cached without one.
Result<Json> all_files(const AdminClient& admin) {
  Result<Json> items = admin.list("/mappings");
  Result<Json> artifacts = items ? admin.list("/artifacts") : items;
  if (!artifacts) return artifacts;
  std::set<std::string> listed;
  for (const Json& mapping : *items) listed.insert(text_of(mapping, "url"));
  for (Json& artifact : *artifacts) {
    if (artifact["current"] != true || !listed.insert(text_of(artifact, "url")).second) continue;
    artifact["state"] = artifact["kept"] == true ? "kept" : "cached";
    items->push_back(std::move(artifact));
  }
  return items;
}

// A mirror that runs with another map knows only which of a file's pins it has.
Result<Json> files_of_map(const MapEditor& editor) {
  const Result<std::vector<Item>> items = editor.items();
  if (!items) return items.error();
  Json files = Json::array();
  for (const Item& item : *items) {
    const Result<Stored> stored = editor.look_up(item);
    if (!stored && stored.error().code != Errc::not_found) return stored.error();
    Json file = json_of(stored ? pinned_to(item.mapping, *stored) : item.mapping);
    file.erase("sources");
    file["url"] = item.name();
    file["state"] = stored ? "stored" : "pending";
    files.push_back(std::move(file));
  }
  return files;
}

struct Listed {
  Result<Json> items;
  std::string (*line)(const Json& item);
};

Listed listed_for(const Arguments& arguments, const MapEditor& editor) {
  const AdminClient& admin = editor.admin();
  const std::string since = query_parameter("since", arguments.one("--since"));
  if (arguments.has("--jobs")) return {admin.list("/jobs"), job_line};
  if (arguments.has("--unmapped")) return {admin.list("/unmapped"), unmapped_line};
  if (arguments.has("--unused")) return {admin.list("/mappings?unused=true&" + since), file_line};
  if (arguments.has("--job")) {
    return {admin.list(fmt::format("/traffic?{}&{}", query_parameter("job", arguments.one("--job")),
                                   since)),
            traffic_line};
  }
  return {editor.has_file() ? files_of_map(editor) : all_files(admin), file_line};
}

bool has_text(const Json& item, const std::string& text) {
  if (!item.contains("url")) return text_of(item, "job").find(text) != npos;
  // With fewer digits, a word would match hashes by chance.
  constexpr std::size_t least_digits = 6;
  return text_of(item, "url").find(text) != npos || name_in(item).find(text) != npos ||
         (text.size() >= least_digits && text_of(item, "sha256").starts_with(lower(text)));
}

Result<Exit> ls(const Arguments& arguments) {
  const Result<MapEditor> editor = MapEditor::open(arguments);
  if (!editor) return editor.error();
  const Listed listed = listed_for(arguments, *editor);
  if (!listed.items) return listed.items.error();
  Json items = Json::array();
  for (const Json& item : *listed.items) {
    if (!has_text(item, arguments.one("TEXT"))) continue;
    items.push_back(item);
    if (!arguments.wants_json()) print_line(listed.line(item));
  }
  if (arguments.wants_json()) print_json({{"items", items}});
  return Exit::success;
}

}  // namespace

Command ls_command() {
  return {.name = "ls",
          .summary = "List the mappings and the cached files, or who has used them",
          .example = "modelmirror ls --unused --since 90d",
          .scope = Scope::client,
          .parameters = {{"TEXT", "", "Only names with this in them, or hashes that start so"},
                         {"--unused", "", "The mappings that nobody has asked for"},
                         {"--unmapped", "", "What jobs have asked for outside the map"},
                         {"--jobs", "", "The jobs that have used the mirror"},
                         {"--job", "NAME", "The hashes and URLs that this job has had"},
                         {"--since", "DURATION", "For --unused and --job: look back only this far"},
                         map_parameter},
          .run = ls};
}

}  // namespace mm::cli
