#include <fmt/format.h>

#include "cli/batch.h"
#include "cli/commands/commands.h"
#include "cli/lock_file.h"
#include "cli/map_editor.h"
#include "cli/map_file.h"
#include "config/map_text.h"

namespace mm::cli {
namespace {

Result<Exit> lock(const Arguments& arguments) {
  const Result<MapEditor> editor = MapEditor::open(arguments);
  if (!editor) return editor.error();
  const FillWatch watch(editor->admin(), "lock");
  Result<Json> made = editor->admin().call(
      "POST", fmt::format("/locks?{}&{}", query_parameter("job", arguments.one("--job")),
                          query_parameter("since", arguments.one("--since"))));
  if (!made) return made.error();
  note_unusual_pickles(editor->admin(), *made);
  const Json map = map_of_recording(*made);
  if (map.at("mappings").empty() && map.at("rules").empty() && !map.contains("replies")) {
    return Error{Errc::not_found, "no such traffic is recorded",
                 "see the jobs with: modelmirror ls --jobs"};
  }
  const std::string file = arguments.one(output_parameter.name);
  MM_TRY(file.empty() || file == "-" ? write_result(arguments, map_text(map))
                                     : add_to_lock(file, map));
  return Exit::success;
}

}  // namespace

Command lock_command() {
  return {.name = "lock",
          .summary = "Print a pinned map of the traffic that the mirror has recorded",
          .example = "modelmirror lock --job nightly -o url_map.json",
          .scope = Scope::client,
          .parameters = {{"--job", "NAME", "Only this job's requests"},
                         {"--since", "DURATION", "Only requests as recent as this, such as 7d"},
                         {"--map", "FILE", "The map to take sources from, if no mirror is running"},
                         {output_parameter.name, "FILE",
                          "Add it to this map (default: standard output)"}},
          .run = lock};
}

}  // namespace mm::cli
