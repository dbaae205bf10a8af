#include <fmt/format.h>

#include <set>

#include "cli/commands/commands.h"
#include "cli/map_file.h"
#include "cli/output.h"
#include "common/text_encoding.h"
#include "config/fields.h"
#include "config/import/scan.h"
#include "server/policy/map_review.h"
#include "server/policy/routing.h"
#include "server/policy/secrets.h"

namespace mm::cli {
namespace {

constexpr std::uint64_t max_source_size = 16 * mib;

// Version control's own files, and other people's code.
bool is_foreign(const fs::path& folder) {
  const fs::path name = folder.filename();
  std::error_code absent;
  return name == ".git" || name == ".hg" || name == ".svn" || name == "node_modules" ||
         name == "__pycache__" || fs::exists(folder / "pyvenv.cfg", absent);
}

Result<std::set<fs::path>> files_under(const fs::path& root) {
  std::error_code error;
  if (fs::is_regular_file(root, error)) return std::set{root};
  std::set<fs::path> files;
  fs::recursive_directory_iterator entry(root, fs::directory_options::skip_permission_denied,
                                         error);
  for (; !error && entry != end(entry); entry.increment(error)) {
    std::error_code dangling;
    if (entry->is_directory(dangling) && is_foreign(entry->path()))
      entry.disable_recursion_pending();
    if (entry->is_regular_file(dangling)) files.insert(entry->path().lexically_normal());
  }
  if (!error) return files;
  return Error{Errc::invalid, fmt::format("cannot list {}: {}", root.string(), error.message()),
               "name a folder"};
}

// The FILE:LINE locations of each URL that neither a mapping nor a rule covers.
std::map<std::string, std::vector<std::string>> lacking(const UrlMap& map,
                                                        const std::set<fs::path>& files) {
  const EffectiveMap in_force{std::make_shared<UrlMap>(map), std::make_shared<MappingTable>()};
  std::set<std::string> sources;
  for (const auto& [url, mapping] : map.mappings.items()) {
    for (const Url& source : mapping->sources) sources.insert(source.str());
  }
  std::map<std::string, std::vector<std::string>> places;
  for (const fs::path& file : files) {
    const Result<std::string> content = read_text_file(file, max_source_size);
    const std::string text = content ? as_utf8(*content) : "";
    if (text.find('\0') != std::string::npos) continue;
    for (const auto& [url, line] : model_urls_in(text)) {
      if (!route(in_force, {}, EntryPoint::mirror_url, true, url).is_unmapped() ||
          sources.contains(url.str()))
        continue;
      // The list may be imported, where a URL without its query would be another.
      const std::string name = has_credential_query(url.str()) ? shown(url) : url.str();
      places[name].push_back(fmt::format("{}:{}", file.string(), line));
    }
  }
  return places;
}

Result<Exit> map_scan(const Arguments& arguments) {
  const Result<fs::path> map_file = map_file_of(arguments);
  if (!map_file) return map_file.error();
  std::error_code absent;
  const bool has_map = arguments.has("--map") || fs::exists(*map_file, absent);
  const Result<UrlMap> map = has_map ? load_url_map(*map_file) : UrlMap();
  Result<std::set<fs::path>> files = map ? files_under(arguments.one("DIR")) : map.error();
  if (!files) return files.error();
  std::erase_if(*files,
                [&](const fs::path& file) { return fs::equivalent(file, *map_file, absent); });

  Json items = Json::array();
  for (const auto& [url, places] : lacking(*map, *files)) {
    items.push_back({{"url", url}, {"places", places}});
    // With the places as a comment, this is a list that `map import` reads.
    if (!arguments.wants_json()) print_line(fmt::format("{}  # {}", url, fmt::join(places, ", ")));
  }
  if (arguments.wants_json()) print_json({{"items", items}});
  return arguments.has("--strict") && !items.empty() ? Exit::no : Exit::success;
}

}  // namespace

Command map_scan_command() {
  return {.name = "map scan",
          .summary = "List the model URLs in a source tree that the map lacks",
          .example = "modelmirror map scan . --map url_map.json",
          .parameters = {{"DIR", "", "The folder to search", true},
                         {"--map", "FILE", "The map (default: url_map.json, if there is one)"},
                         {"--strict", "", "Exit with 1 if there are any"}},
          .run = map_scan};
}

}  // namespace mm::cli
