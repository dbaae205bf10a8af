#include <fmt/format.h>

#include "cli/batch.h"
#include "cli/commands/commands.h"
#include "cli/commit_pin.h"
#include "cli/map_file.h"
#include "server/policy/map_review.h"

namespace mm::cli {
namespace {

struct Pinning {
  std::vector<Mapping> mappings;
  std::optional<Error> failure;  // The mapping may have got its hash even so.
};

// The hash is that of what jobs get: the learned one, or else that of the first good source.
Pinning pin(const MapEditor& editor, const Item& item) {
  Pinning pinning;
  Mapping mapping = item.mapping;
  if (mapping.snapshot) return pinning;
  if (!mapping.sha256) {
    const Result<Stored> stored = editor.fetch(item);
    if (!stored) return {.failure = stored.error()};
    mapping = pinned_to(mapping, *stored);
    pinning.mappings = {mapping};
  }
  if (!follows_a_branch(mapping)) return pinning;
  const Result<std::vector<Mapping>> mappings = pin_to_commit(editor, mapping, "");
  if (mappings) return {*mappings};
  // The repository may be gone, which is why the file was copied.
  if (!has_copy_off_github(mapping)) pinning.failure = mappings.error();
  return pinning;
}

Result<Exit> map_pin(const Arguments& given) {
  Arguments arguments = given;
  std::vector<std::string> urls;
  for (const std::string& word : given.all("FILE_OR_URL")) {
    if (word.find("://") != std::string::npos) {
      urls.push_back(word);
    } else {
      arguments.values["--map"] = {word};
    }
  }
  const Result<unsigned> threads = parallelism(arguments);
  const Result<fs::path> file = threads ? map_file_of(arguments) : threads.error();
  const Result<MapEditor> editor = file ? MapEditor::open(arguments, *file) : file.error();
  const Result<std::vector<Item>> items = editor ? editor->items(urls) : editor.error();
  if (!items) return items.error();
  std::vector<Pinning> pinnings(items->size());
  in_parallel(editor->admin(), items->size(), *threads,
              [&](std::size_t at) { pinnings[at] = pin(*editor, (*items)[at]); });

  Exit exit = Exit::success;
  std::map<std::string, Mapping> changed;  // Two branch URLs may lead to one commit URL.
  Json report = {{"items", Json::array()}, {"failures", Json::array()}};
  for (std::size_t at = 0; at < pinnings.size(); ++at) {
    for (const Mapping& mapping : pinnings[at].mappings)
      changed.emplace(mapping.url.str(), mapping);
    if (const std::optional<Error>& failure = pinnings[at].failure) {
      exit = worse(exit, exit_for(*failure));
      print_note(fmt::format("error: {}: {}", (*items)[at].name(), failure->message()));
      report["failures"].push_back({{"url", (*items)[at].name()}, {"error", failure->message()}});
    }
  }
  std::vector<Mapping> mappings;
  mappings.reserve(changed.size());
  for (const auto& [url, mapping] : changed) mappings.push_back(mapping);
  MM_TRY(editor->record(mappings));
  for (const Mapping& mapping : mappings) {
    report["items"].push_back({{"url", shown(mapping.url)}, {"sha256", mapping.sha256->hex()}});
    if (!arguments.wants_json())
      print_line(fmt::format("{}  {}", mapping.sha256->hex(), shown(mapping.url)));
  }
  if (arguments.wants_json()) print_json(report);
  return exit;
}

}  // namespace

Command map_pin_command() {
  return {.name = "map pin",
          .summary = "Give a map's entries their hashes, and its GitHub branch URLs their commits",
          .example = "modelmirror map pin url_map.json",
          .scope = Scope::client,
          .parameters = {{"FILE_OR_URL", "",
                          "The map (default: url_map.json), and any URLs to keep to", false, true},
                         {"--map", "FILE", "The map"},
                         parallel_parameter},
          .run = map_pin};
}

}  // namespace mm::cli
