#include "config/map_merge.h"

#include <fmt/format.h>

#include "cli/commands/commands.h"
#include "cli/map_file.h"
#include "cli/output.h"
#include "config/fields.h"
#include "config/url_map.h"

namespace mm::cli {
namespace {

Result<Exit> map_merge(const Arguments& arguments) {
  const Result<fs::path> file = map_file_of(arguments, "FILE");
  if (!file) return file.error();
  MM_TRY(read_text_file(*file, max_map_size));
  std::vector<std::string> notes;
  bool has_changed = false;
  const Edit merge = [&](std::string_view text) -> Result<std::string> {
    Result<MergedMap> merged = merge_map(text);
    if (!merged) return merged.error();
    notes = std::move(merged->notes);
    has_changed = merged->text != text;
    return std::move(merged->text);
  };
  MM_TRY(edit_file(*file, merge));
  if (arguments.wants_json()) {
    print_json({{"changed", has_changed}, {"notes", notes}});
    return Exit::success;
  }
  for (const std::string& note : notes) print_note(note);
  print_line(fmt::format("{} {}", file->string(),
                         has_changed ? "is merged and sorted" : "was in order already"));
  return Exit::success;
}

}  // namespace

Command map_merge_command() {
  return {.name = "map merge",
          .summary = "Join the two sides of a map's merge conflicts, and sort it",
          .example = "modelmirror map merge url_map.json",
          .parameters = {{"FILE", "", "The map (default: url_map.json)"},
                         {"--map", "FILE", "The same"}},
          .run = map_merge};
}

}  // namespace mm::cli
