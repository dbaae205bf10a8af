#include <fmt/format.h>

#include <algorithm>

#include "cli/commands/commands.h"
#include "cli/map_editor.h"
#include "cli/reports.h"

namespace mm::cli {
namespace {

void print_uses(const Json& report) {
  constexpr std::size_t most_names = 5;
  const Json& urls = report.at("urls");
  for (std::size_t at = 0; at < std::min(urls.size(), most_names); ++at)
    print_line("known as " + name_in(urls[at]));
  if (urls.size() > most_names)
    print_line(fmt::format("and as {} more, which --json lists", urls.size() - most_names));
  for (const Json& use : report.at("items")) {
    const std::string hash = text_of(use, "sha256");
    print_line(fmt::format("{}  {:<20} {:>6}x  {:<12}  {}", text_of(use, "last_seen"),
                           job_text(text_of(use, "job")), text_of(use, "requests"),
                           hash.empty() ? "-" : hash.substr(0, 12), name_in(use)));
  }
  if (report.at("items").empty())
    print_line("no job is on record as having had " + text_of(report, "name"));
}

Result<Exit> who(const Arguments& arguments) {
  const Result<AdminClient> admin = connect_to_existing(arguments);
  if (!admin) return admin.error();
  const Result<Json> report = admin->call(
      "GET", fmt::format("/uses?all=true&{}&{}", query_parameter("of", arguments.one("NAME")),
                         query_parameter("since", arguments.one(since_parameter.name))));
  if (!report) return report.error();
  if (arguments.wants_json()) {
    print_json(*report);
  } else {
    print_uses(*report);
  }
  return report->at("items").empty() ? Exit::no : Exit::success;
}

}  // namespace

Command who_command() {
  return {.name = "who",
          .summary = "List the jobs that have had a hash, a URL or a model",
          .example = "modelmirror who hf://acme/tiny --since 30d",
          .scope = Scope::client,
          .parameters = {{"NAME", "", "A SHA-256 or its start, a URL, a pattern, or a model", true},
                         since_parameter},
          .run = who};
}

}  // namespace mm::cli
