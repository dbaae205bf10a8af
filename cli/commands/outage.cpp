#include <fmt/format.h>

#include <algorithm>
#include <string>
#include <vector>

#include "cli/commands/commands.h"
#include "cli/map_editor.h"
#include "cli/reports.h"
#include "common/json.h"
#include "config/fields.h"

namespace mm::cli {
namespace {

void print_hosts(const Json& hosts) {
  constexpr std::string_view line = "{:>7} {:>7} {:>10} {:>9}  {}";
  print_line(fmt::format(line, "breaks", "cached", "only copy", "survives", "host"));
  for (const Json& host : hosts) {
    print_line(fmt::format(line, text_of(host, "breaks"), text_of(host, "cached"),
                           text_of(host, "only_copy"), text_of(host, "survives"),
                           text_of(host, "host")));
  }
}

void print_outage(const Json& findings, const std::string& host) {
  for (const Json& finding : findings) {
    std::string verdict = text_of(finding, "verdict");
    std::ranges::replace(verdict, '_', ' ');
    print_line(fmt::format("{:<10} {}", verdict, name_in(finding)));
    print_line(fmt::format("{:<10} {}", "", text_of(finding, "reason")));
    auto jobs = finding.value("jobs", std::vector<std::string>());
    std::ranges::transform(jobs, jobs.begin(), job_text);
    if (!jobs.empty()) print_line(fmt::format("{:<10} jobs: {}", "", some_of(jobs)));
  }
  if (findings.empty()) print_line("no mapping and no recorded request depends on " + host);
}

bool has_break(const Json& item) {
  return item.value("verdict", "") == "breaks" || item.value("breaks", 0) != 0;
}

Result<Exit> outage_report(const Arguments& arguments) {
  const std::string file = arguments.one(map_parameter.name);
  const Result<std::string> text =
      file.empty() ? std::string("null") : read_text_file(file, max_map_size);
  const Result<MapEditor> editor = text ? MapEditor::open(arguments) : text.error();
  const Result<Json> map = editor ? parse_json(*text) : editor.error();
  if (!map) return map.error();
  const std::string host = arguments.one("HOST");
  const Result<Json> report = editor->admin().call(
      map->is_null() ? "GET" : "POST",
      fmt::format("/outage?all=true&{}&{}", query_parameter("host", host),
                  query_parameter("since", arguments.one(since_parameter.name))),
      *map);
  if (!report) return report.error();
  const Json& items = report->at("items");
  if (arguments.wants_json()) {
    print_json(*report);
  } else if (host.empty()) {
    print_hosts(items);
  } else {
    print_outage(items, host);
  }
  return std::ranges::any_of(items, has_break) ? Exit::no : Exit::success;
}

}  // namespace

Command outage_command() {
  return {.name = "outage",
          .summary = "Say what would break, and for which jobs, if a host died today",
          .example = "modelmirror outage huggingface.co --since 30d",
          .scope = Scope::client,
          .parameters = {{"HOST", "", "The host (default: a line for each host)"},
                         since_parameter,
                         map_parameter},
          .run = outage_report};
}

}  // namespace mm::cli
