#include <fmt/format.h>

#include "cli/batch.h"
#include "cli/commands/commands.h"
#include "cli/workbench.h"

namespace mm::cli {
namespace {

Json outcome_of(const Item& item, const Result<Stored>& stored) {
  if (!stored)
    return {{"url", item.name()}, {"state", "failed"}, {"error", stored.error().message()}};
  return {{"url", item.name()},
          {"state", stored->was_fetched ? "fetched" : "stored"},
          {"sha256", stored->sha256.hex()},
          {"size", stored->size}};
}

Result<Exit> sync(const Arguments& arguments) {
  const Result<unsigned> threads = parallelism(arguments);
  const Result<Workbench> bench = threads ? Workbench::open(arguments) : threads.error();
  const Result<std::vector<Item>> items =
      bench ? bench->items(arguments.all("URL")) : bench.error();
  if (!items) return items.error();

  std::vector<Result<Stored>> results(items->size());
  in_parallel(bench->admin(), items->size(), *threads, [&](std::size_t at) {
    const Item& item = (*items)[at];
    const Result<Stored>& stored = results[at] = bench->fetch(item);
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
                         map_parameter,
                         parallel_parameter},
          .run = sync};
}

}  // namespace mm::cli
