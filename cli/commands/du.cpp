#include <fmt/format.h>

#include <string>
#include <string_view>

#include "cli/commands/commands.h"
#include "cli/map_editor.h"
#include "cli/reports.h"

namespace mm::cli {
namespace {

std::string group_text(const Json& group, std::string_view grouping) {
  const std::string name = text_of(group, "name");
  const bool has_url = !text_of(group, "url").empty();
  if (grouping == "file")
    return fmt::format("{}  {}", name.substr(0, 12), has_url ? name_in(group) : "(no URL)");
  if (grouping == "job") return name.empty() ? "(no named job)" : name;
  return has_url ? name : "(no URL)";
}

void print_disk_use(const Json& report, std::string_view grouping) {
  constexpr std::string_view line = "{:>10} {:>10} {:>10} {:>6}  {:<10}  {}";
  print_line(fmt::format(line, "size", "only here", "mapped", "files", "last used", grouping));
  for (const Json& group : report.at("items")) {
    print_line(fmt::format(line, size_text(group, "bytes"), size_text(group, "own_bytes"),
                           size_text(group, "mapped_bytes"), text_of(group, "files"),
                           text_of(group, "used_at").substr(0, 10), group_text(group, grouping)));
  }
  const Json& store = report.at("store");
  const auto print_total = [&](std::string_view field, std::string_view what) {
    if (store.at(field) != 0) print_line(fmt::format("{:>10} {}", size_text(store, field), what));
  };
  print_total("bytes", "in the whole store, which has " + counted(store.at("files"), "file"));
  print_total("running_bytes", "more are reserved for running downloads");
  print_total("abandoned_bytes", "more are kept so that failed downloads can resume");
  print_total("damaged_bytes", "more are damaged copies; see: modelmirror gc --dry-run");
}

Result<Exit> du(const Arguments& arguments) {
  std::string query;
  for (const std::string_view name : {"host", "model", "job", "since"}) {
    const std::string flag = fmt::format("--{}", name);
    if (arguments.has(flag)) query += "&" + query_parameter(name, arguments.one(flag));
  }
  std::string grouping = arguments.has("--model") ? "file" : "model";
  if (arguments.has("--by")) grouping = arguments.one("--by");
  const Result<AdminClient> admin = connect_to_existing(arguments);
  const Result<Json> report =
      admin ? admin->call("GET", "/disk?all=true&" + query_parameter("by", grouping) + query)
            : admin.error();
  if (!report) return report.error();
  if (arguments.wants_json()) {
    print_json(*report);
  } else {
    print_disk_use(*report, grouping);
  }
  return Exit::success;
}

}  // namespace

Command du_command() {
  return {.name = "du",
          .summary = "Show what takes the disk, by model, host, job or file",
          .example = "modelmirror du --by job",
          .scope = Scope::client,
          .parameters = {{"--by", "WHAT", "model (the default), host, job or file"},
                         {"--host", "HOST", "Only the files from this host"},
                         {"--model", "NAME", "Only the files of this model"},
                         {"--job", "NAME", "Only the files that this job has had"},
                         since_parameter},
          .run = du};
}

}  // namespace mm::cli
