#include <fmt/format.h>

#include "cli/commands/commands.h"
#include "cli/existing_mirror.h"
#include "common/encoding.h"

namespace mm::cli {
namespace {

std::string size_in(const Json& object, const char* field) {
  return format_size(object.at(field).get<std::uint64_t>());
}

void print_report(const Json& report) {
  for (const Json& item : report.at("items")) {
    std::string line = fmt::format("{:<10} {:>10}  {}", item.value("kind", ""),
                                   size_in(item, "size"), item.value("name", ""));
    for (const Json& url : item.at("urls")) line += "  " + url.get<std::string>();
    print_line(line);
  }
  print_line(fmt::format("{} {} file(s), {}",
                         report.value("dry_run", false) ? "Would remove" : "Removed",
                         report.at("items").size(), size_in(report, "bytes")));
  const Json& kept = report.at("kept");
  if (kept.at("files") == 0) return;
  print_note(fmt::format(
      "kept {} file(s), {}, that no URL leads to and that may be last copies; --unclaimed removes "
      "them",
      kept.at("files").get<std::uint64_t>(), size_in(kept, "bytes")));
}

Result<Exit> collect(const Arguments& arguments) {
  const Result<AdminClient> admin = connect_to_existing(arguments);
  if (!admin) return admin.error();
  const Result<Json> report =
      admin->call("POST", fmt::format("/gc?dry_run={}&unclaimed={}&max_size={}",
                                      arguments.has("--dry-run"), arguments.has("--unclaimed"),
                                      percent_encode(arguments.one("--max-size"))));
  if (!report) return report.error();
  if (arguments.wants_json()) {
    print_json(*report);
  } else {
    print_report(*report);
  }
  return Exit::success;
}

}  // namespace

Command gc_command() {
  return {
      .name = "gc",
      .summary = "Remove abandoned fills, and cache entries until the store is within its limits",
      .example = "modelmirror gc --max-size 100G --dry-run",
      .scope = Scope::client,
      .parameters = {{"--dry-run", "", "Only list what would be removed"},
                     {"--max-size", "SIZE", "Shrink to this, in place of the server's own limit"},
                     {"--unclaimed", "",
                      "Also remove files that the catalog does not know, and all damaged copies"}},
      .run = collect};
}

}  // namespace mm::cli
