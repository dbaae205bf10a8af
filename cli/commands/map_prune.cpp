#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <vector>

#include "cli/commands/commands.h"
#include "cli/job_usage.h"
#include "cli/map_file.h"
#include "cli/replies.h"
#include "config/map_text.h"

namespace mm::cli {
namespace {

using JobUsages = std::map<fs::path, JobUsage>;

Result<void> check_job_count(const Arguments& arguments, std::size_t count) {
  if (!arguments.has("--jobs")) return {};
  const std::optional<std::uint64_t> wanted = parse_number(arguments.one("--jobs"));
  if (!wanted) return invalid("--jobs is not a number", "give the number of jobs that use the map");
  if (*wanted == count) return {};
  return Error{Errc::conflict, fmt::format("--jobs is {}, but {} reported", *wanted, count),
               "give each job a --usage file of its own, and name them all"};
}

Result<JobUsages> read_reports(const Arguments& arguments) {
  JobUsages reports;
  for (const std::string& file : arguments.all("USAGE")) {
    Result<JobUsage> report = read_usage(file);
    if (!report) return report.error();
    if (!report->has_passed) {
      return Error{Errc::conflict,
                   fmt::format("the job of {} failed or did not finish, so it may need more than "
                               "it used",
                               file),
                   "run that job again"};
    }
    std::error_code ignored;
    reports.emplace(fs::weakly_canonical(file, ignored), std::move(*report));
  }
  MM_TRY(check_job_count(arguments, reports.size()));
  return reports;
}

Result<MapEntries> unused_by_all(const UrlMap& map, const JobUsages& reports) {
  const std::string fingerprint = fingerprint_of(map);
  for (const auto& [file, report] : reports) {
    if (report.fingerprint == fingerprint) continue;
    return Error{Errc::conflict,
                 fmt::format("the job of {} ran with another version of this map", file.string()),
                 "run the jobs again"};
  }
  const auto is_unused = [&](const std::string& id) {
    return std::ranges::all_of(reports,
                               [&](const auto& each) { return each.second.unused.contains(id); });
  };
  MapEntries unused;
  for (const auto& [url, mapping] : map.mappings.items()) {
    if (is_unused(id_in_report(*mapping))) unused.mappings.push_back(mapping.get());
  }
  for (const auto& [name, reply] : map.replies) {
    if (is_unused(id_in_report(reply))) unused.replies.push_back(&reply);
  }
  if (unused.size() == 0 || unused.size() < map.mappings.items().size() + map.replies.size())
    return unused;
  return Error{Errc::conflict, "the jobs used none of its entries",
               "check that their requests reach the mirror, or else delete the file"};
}

Result<std::string> without_entries(std::string_view text, const MapEntries& entries) {
  std::vector<Url> urls;
  urls.reserve(entries.mappings.size());
  for (const Mapping* mapping : entries.mappings) urls.push_back(mapping->url);
  Replies replies;
  for (const RecordedReply* reply : entries.replies) replies.emplace(reply->key.name(), *reply);
  const Result<std::string> rest = without_mappings(text, urls);
  return rest ? without_replies(*rest, replies) : rest;
}

Result<Exit> map_prune(const Arguments& arguments) {
  const Result<fs::path> file = map_file_of(arguments);
  const Result<JobUsages> reports = file ? read_reports(arguments) : file.error();
  if (!reports) return reports.error();
  MM_TRY(load_url_map(*file));
  const bool is_dry_run = arguments.has("--dry-run");
  std::vector<std::string> names;
  std::size_t count = 0;
  const Edit prune = [&](std::string_view text) -> Result<std::string> {
    const Result<UrlMap> map = parse_url_map(text);
    const Result<MapEntries> unused = map ? unused_by_all(*map, *reports) : map.error();
    if (!unused) return unused.error();
    names = names_of(*unused);
    count = unused->size();
    return is_dry_run || count == 0 ? std::string(text) : without_entries(text, *unused);
  };
  MM_TRY(edit_file(*file, prune));
  if (!is_dry_run) MM_TRY(tidy_reply_folder(*file));

  if (arguments.wants_json()) {
    print_json({{"dry_run", is_dry_run}, {"entries", count}, {"items", names}});
    return Exit::success;
  }
  for (const std::string& name : names) print_line(name);
  print_line(fmt::format("{} {} line(s) of {}, which none of {} job(s) used",
                         is_dry_run ? "Would remove" : "Removed", count, file->string(),
                         reports->size()));
  return Exit::success;
}

}  // namespace

Command map_prune_command() {
  return {.name = "map prune",
          .summary = "Remove the entries of a map that none of its jobs has used",
          .example = "modelmirror map prune usage/*.json --map url_map.json",
          .parameters = {{"USAGE", "", "The file of run --usage, from every job that uses the map",
                          true, true},
                         {"--map", "FILE", "The map (default: url_map.json)"},
                         {"--jobs", "COUNT", "Refuse unless this many jobs have reported"},
                         {"--dry-run", "", "Only list what would be removed"}},
          .run = map_prune};
}

}  // namespace mm::cli
