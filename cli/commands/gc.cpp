#include <fmt/format.h>

#include "cli/admin_client.h"
#include "cli/commands/commands.h"
#include "common/encoding.h"
#include "common/json.h"
#include "config/fields.h"
#include "config/url_map.h"
#include "server/fleet/collection.h"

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

// With the command's own credentials if it knows the bucket, and else through a node.
Result<Json> collect_in_bucket(const Arguments& arguments) {
  Arguments own = arguments;
  if (!arguments.one("--bucket").empty()) own.settings["bucket"] = {arguments.one("--bucket")};
  const Result<Settings> settings = own.load_settings();
  if (!settings) return settings.error();
  const Result<Duration> grace =
      arguments.has("--grace") ? parse_duration(arguments.one("--grace")) : default_grace;
  if (!grace) return located("--grace", grace.error());

  if (!settings->bucket.path) {
    const Result<AdminClient> admin = connect_to_existing(arguments);
    if (!admin) return admin.error();
    return admin->call("POST", fmt::format("/gc/bucket?dry_run={}&grace={}",
                                           arguments.has("--dry-run"), format_duration(*grace)));
  }
  if (settings->map_file.empty())
    print_note("without --map, a pinned file that no job has asked for yet is not spared");
  const Result<UrlMap> map =
      settings->map_file.empty() ? UrlMap() : load_url_map(settings->map_file);
  const Result<std::unique_ptr<Bucket>> bucket = map ? Bucket::open(*settings) : map.error();
  if (!bucket) return bucket.error();
  return collect_bucket(**bucket, {*grace, arguments.has("--dry-run"), map->mappings});
}

// Null without --unmapped.
Result<Json> maps_to_keep(const Arguments& arguments) {
  Json body;
  if (!arguments.has("--unmapped")) return body;
  if (!arguments.has("--map"))
    return invalid("--unmapped needs to know the maps", "give --map for each that uses the folder");
  for (const std::string& file : arguments.all("--map")) {
    const Result<std::string> text = read_text_file(file, max_map_size);
    if (!text) return text.error();
    if (const Result<UrlMap> map = parse_url_map(*text); !map) return located(file, map.error());
    body["maps"].push_back(parse_json(*text).value());
  }
  return body;
}

Result<Json> collect_on_disk(const Arguments& arguments) {
  const Result<Json> maps = maps_to_keep(arguments);
  if (!maps) return maps.error();
  const Result<AdminClient> admin = connect_to_existing(arguments);
  if (!admin) return admin.error();
  return admin->call(
      "POST",
      fmt::format("/gc?dry_run={}&unclaimed={}&max_size={}", arguments.has("--dry-run"),
                  arguments.has("--unclaimed"), percent_encode(arguments.one("--max-size"))),
      *maps);
}

Result<Exit> collect(const Arguments& given) {
  Arguments arguments = given;
  // A pipe can be read only once.
  if (std::error_code absent; given.has("--map") && !fs::is_fifo(given.one("--map"), absent))
    arguments.settings["map"] = {given.one("--map")};
  const bool is_for_bucket = arguments.has("--bucket");
  const bool is_for_disk =
      arguments.has("--max-size") || arguments.has("--unclaimed") || arguments.has("--unmapped");
  if (is_for_bucket ? is_for_disk : arguments.has("--grace")) {
    return invalid(
        "--grace is for the bucket, and --max-size, --unclaimed and --unmapped for the disk",
        "run gc once for each");
  }
  if (!arguments.has("--unmapped") && arguments.all("--map").size() > 1)
    return invalid("only --unmapped takes several maps", "name the mirror's own map");
  const Result<Json> report =
      is_for_bucket ? collect_in_bucket(arguments) : collect_on_disk(arguments);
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
      .parameters =
          {{"--dry-run", "", "Only list what would be removed"},
           {"--max-size", "SIZE", "Shrink to this, in place of the server's own limit"},
           {"--unclaimed", "",
            "Also remove files that the catalog does not know, and all damaged copies"},
           {"--bucket", "[S3_URL]",
            "Instead, remove the blobs that nothing names from this bucket, or from the mirror's"},
           {"--grace", "DURATION",
            "Leave blobs in the bucket that are younger than this (default 24h)"},
           {"--unmapped", "", "Also remove files that have left the maps, even last copies"},
           {"--map", "FILE", "The mirror's map file. For --unmapped, each map that uses the folder",
            false, true}},
      .run = collect};
}

}  // namespace mm::cli
