#include <fmt/format.h>

#include "cli/batch.h"
#include "cli/commands/commands.h"
#include "cli/map_file.h"
#include "cli/sbom/cyclonedx.h"
#include "cli/sbom/inventory.h"
#include "common/json.h"

namespace mm::cli {
namespace {

void print_sbom_gaps(const std::set<std::string>& gaps) {
  constexpr std::size_t most_shown = 20;
  std::size_t printed = 0;
  for (const std::string& gap : gaps) {
    if (printed++ < most_shown) print_note("warning: " + gap);
  }
  if (gaps.empty()) return;
  print_note(
      fmt::format("the document lists what could not be looked up ({}); `modelmirror sync` "
                  "stores a map's files",
                  gaps.size()));
}

Result<Exit> write_sbom(const Arguments& arguments) {
  const Result<unsigned> threads = parallelism(arguments);
  const Result<MapEditor> editor = threads ? MapEditor::open(arguments) : threads.error();
  Result<sbom::Inventory> inventory =
      editor ? sbom::inventory_of(*editor, *threads) : editor.error();
  if (!inventory) return inventory.error();
  inventory->name = arguments.one("--name");
  if (inventory->name.empty())
    inventory->name = editor->has_file() ? editor->file().filename().string() : "modelmirror";
  if (!editor->has_file() && inventory->components.empty() && inventory->services.empty())
    return Error{Errc::invalid, "the mirror has no mappings", "name a map with --map"};
  MM_TRY(write_result(arguments, dump_json(sbom::cyclonedx_of(*inventory), 2) + "\n"));
  print_sbom_gaps(inventory->gaps);
  return Exit::success;
}

}  // namespace

Command sbom_command() {
  return {.name = "sbom",
          .summary = "Write a map's models, data and packages as a CycloneDX bill of materials",
          .example = "modelmirror sbom --map url_map.json -o sbom.cdx.json",
          .scope = Scope::client,
          .parameters = {map_parameter,
                         output_parameter,
                         {"--name", "NAME", "The project's name (default: that of the map's file)"},
                         parallel_parameter},
          .run = write_sbom};
}

}  // namespace mm::cli
