#include <fmt/format.h>

#include <set>
#include "cli/batch.h"
#include "cli/commands/commands.h"
#include "cli/companions.h"
#include "cli/findings.h"
#include "cli/map_editor.h"
#include "config/reply_files.h"

namespace mm::cli {
namespace {

Json outcome_of(const Item& item, const Result<Stored>& stored) {
  if (!stored)
    return {{"url", item.name()}, {"state", "failed"}, {"error", stored.error().message()}};
  return {{"url", item.name()},
          {"state", stored->was_fetched ? "fetched" : "stored"},
          {item.mapping.snapshot ? "commit" : "sha256", pin_of(pinned_to(item.mapping, *stored))},
          {"size", stored->size}};
}

// Companions are pinned in the mirror, since a map file changes only on request.
Result<void> sync_companions(const MapEditor& editor, const Mapping& mapping,
                             const std::set<std::string>& mapped) {
  const Result<std::vector<Mapping>> companions =
      fetch_companions(editor, {mapping}, std::nullopt, mapped);
  if (!companions) return companions.error();
  for (const Mapping& companion : *companions) {
    const Result<Json> added =
        editor.admin().call("POST", "/mappings?wait=true&checked=true", json_of(companion));
    // An earlier run, or another member of the set, has pinned it.
    if (!added && added.error().code != Errc::conflict) return added.error();
    print_note(fmt::format("{} is pinned in the mirror, as a companion that the map lacks",
                           shown(companion)));
  }
  return {};
}

Result<Stored> sync_item(const Arguments& arguments, const MapEditor& editor, const Item& item,
                         const std::set<std::string>& mapped) {
  Result<Stored> stored = editor.fetch(item);
  if (stored) MM_TRY(check_against_policy(editor, pinned_to(item.mapping, *stored)));
  if (stored && !arguments.has("--no-companions"))
    MM_TRY(sync_companions(editor, pinned_to(item.mapping, *stored), mapped));
  return stored;
}

Result<Exit> sync(const Arguments& arguments) {
  const Result<unsigned> threads = parallelism(arguments);
  const Result<MapEditor> editor = threads ? MapEditor::open(arguments) : threads.error();
  const Result<std::vector<Item>> items =
      editor ? editor->items(arguments.all("URL")) : editor.error();
  if (!items) return items.error();

  for (const auto& [name, reply] : editor->map().replies) MM_TRY(body_of(reply));
  std::set<std::string> mapped;
  for (const Item& item : *items) mapped.insert(item.mapping.url.str());
  std::vector<Result<Stored>> results(items->size());
  in_parallel(editor->admin(), items->size(), *threads, [&](std::size_t at) {
    const Item& item = (*items)[at];
    const Result<Stored>& stored = results[at] = sync_item(arguments, *editor, item, mapped);
    if (!stored) print_note(fmt::format("error: {}: {}", item.name(), stored.error().message()));
    if (stored && stored->was_fetched && !arguments.wants_json()) {
      print_line(fmt::format("fetched  {} ({})", item.name(), format_size(stored->size)));
    }
  });

  Exit exit = Exit::success;
  Json report = {{"items", Json::array()}, {"fetched", 0}, {"stored", 0}, {"failed", 0}};
  for (std::size_t at = 0; at < results.size(); ++at) {
    if (!results[at]) exit = worse(exit, exit_for(results[at].error()));
    report["items"].push_back(outcome_of((*items)[at], results[at]));
    Json& count = report[text_of(report["items"].back(), "state")];
    count = count.get<int>() + 1;
  }
  if (arguments.wants_json()) {
    print_json(report);
  } else {
    print_line(fmt::format("{} fetched, {} stored already, {} failed", text_of(report, "fetched"),
                           text_of(report, "stored"), text_of(report, "failed")));
  }
  return exit;
}

}  // namespace

Command sync_command() {
  return {.name = "sync",
          .summary = "Fetch everything in the map that is not stored",
          .example = "modelmirror sync --map url_map.json",
          .scope = Scope::client,
          .parameters = {{"URL", "", "Only these mappings", false, true},
                         {"--no-companions", "",
                          "Leave out files that mapped ones name, but that the map lacks"},
                         map_parameter,
                         parallel_parameter},
          .run = sync};
}

}  // namespace mm::cli
