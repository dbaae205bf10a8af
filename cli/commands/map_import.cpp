#include <fmt/format.h>

#include <iostream>
#include <iterator>

#include "cli/commands/commands.h"
#include "cli/map_file.h"
#include "cli/output.h"
#include "config/fields.h"
#include "config/import/import.h"
#include "config/map_text.h"

namespace mm::cli {
namespace {

Result<std::string> read_input(const std::string& file) {
  if (file != "-") return read_text_file(file, max_map_size);
  return std::string(std::istreambuf_iterator<char>(std::cin), {});
}

Result<Exit> map_import(const Arguments& arguments) {
  const std::string file = arguments.one("FILE");
  const std::string base(trim(arguments.one("--base")));
  if (const Result<Url> url = Url::parse(base); arguments.has("--base") && !url)
    return located("--base", url.error());
  const Result<std::string> content = read_input(file);
  if (!content) return content.error();
  const Result<Imported> imported = import_map(file, *content, base);
  if (!imported) return located(file, imported.error());
  for (const std::string& note : imported->notes)
    print_note(fmt::format("warning: {}: {}", file, note));
  MM_TRY(write_result(arguments, map_text(imported->map)));
  return Exit::success;
}

}  // namespace

Command map_import_command() {
  return {
      .name = "map import",
      .summary =
          "Print the map for a request_hook.py, a pooch registry, or a list of checksums or URLs",
      .example = "modelmirror map import request_hook.py -o url_map.json",
      .parameters = {{"FILE", "", "The file, which is never run; - for standard input", true},
                     {"--base", "URL", "Where the files of a registry or a checksum list are"},
                     output_parameter},
      .run = map_import};
}

}  // namespace mm::cli
