#include <fmt/format.h>

#include <set>

#include "cli/commands/bundle_format.h"
#include "cli/commands/commands.h"
#include "cli/map_file.h"
#include "cli/progress.h"
#include "cli/tar.h"
#include "cli/workbench.h"
#include "common/encoding.h"
#include "common/json.h"
#include "config/fields.h"
#include "config/map_text.h"
#include "server/policy/map_review.h"

namespace mm::cli {
namespace {

struct Unpacked {
  std::string map;
  std::string records = "{}";
  std::set<Sha256> files;
  std::uint64_t bytes = 0;
};

Result<std::string> read_member(TarReader& tar) {
  std::string text;
  while (text.size() <= max_map_size) {
    const Result<std::string_view> piece = tar.read();
    if (!piece) return piece.error();
    if (piece->empty()) break;
    text += *piece;
  }
  return text;
}

// The mirror checks each file against the hash that names it.
Result<Unpacked> upload_files(const AdminClient& admin, const File& file) {
  const Result<FileStatus> status = file.status();
  if (!status) return status.error();
  TarReader tar(file);
  Progress progress(file.path().filename());
  Unpacked unpacked;
  const auto read = [&] {
    Result<std::string_view> piece = tar.read();
    if (piece) progress.update(unpacked.bytes += piece->size(), status->size);
    return piece;
  };
  while (true) {
    const Result<std::optional<TarReader::Member>> member = tar.next();
    if (!member) return member.error();
    if (!*member) return unpacked;
    const std::string& name = (*member)->name;
    if (name == bundled_map || name == bundled_records) {
      const Result<std::string> text = read_member(tar);
      if (!text) return text.error();
      (name == bundled_map ? unpacked.map : unpacked.records) = *text;
    } else if (const auto hash = Sha256::from_hex(
                   name.starts_with(bundled_files) ? name.substr(bundled_files.size()) : "")) {
      const Result<void> uploaded = admin.upload(*hash, (*member)->size, read);
      if (!uploaded) return located(name, uploaded.error());
      unpacked.files.insert(*hash);
    }
  }
}

Result<void> file_records(const AdminClient& admin, const std::string& text) {
  const Result<Json> commits = parse_json(text);
  if (!commits) return located(bundled_records, commits.error());
  for (const auto& commit : commits->items()) {
    for (const Json& record : commit.value())
      MM_TRY(admin.call("POST", "/snapshots/" + percent_encode(commit.key()), record));
  }
  return {};
}

// Those that the mirror or the file lacks. Nothing is recorded unless all can be.
Result<std::vector<Mapping>> new_mappings(const Workbench& bench, const UrlMap& map,
                                          const Unpacked& unpacked) {
  std::vector<Mapping> mappings;
  for (const auto& [url, mapping] : map.mappings.items()) {
    if (!mapping->snapshot && !(mapping->sha256 && unpacked.files.contains(*mapping->sha256))) {
      return Error{Errc::unprocessable, "the bundle lacks the file of " + shown(mapping->url),
                   "copy or export it again"};
    }
    const Result<std::optional<Item>> present = bench.find(mapping->url);
    if (!present) return present.error();
    const std::string before = *present ? pin_of((*present)->mapping) : "";
    if (before == pin_of(*mapping)) continue;
    if (!before.empty()) print_note(fmt::format("{} was pinned to {}", shown(*mapping), before));
    mappings.push_back(*mapping);
  }
  return mappings;
}

Result<void> record(const Workbench& bench, const UrlMap& map, const std::string& text,
                    const std::vector<Mapping>& mappings) {
  if (!bench.has_file()) {
    if (!map.rules.empty())
      print_note("the bundle's rules are not in force; --map FILE writes them out");
    return bench.record(mappings);
  }
  for (const auto& [url, mapping] : map.mappings.items()) MM_TRY(bench.fetch({*mapping}));
  return edit_file(bench.file(), [&](std::string_view own) -> Result<std::string> {
    if (own.empty()) return text;
    const Result<std::string> pinned = with_mappings(own, mappings);
    return pinned ? with_rules(*pinned, map.rules) : pinned;
  });
}

Result<Exit> bundle_import(const Arguments& arguments) {
  const Result<File> file = File::open(arguments.one("FILE"));
  if (!file) return Error{Errc::invalid, file.error().cause, "name a bundle"};
  const Result<Workbench> bench = Workbench::open(arguments);
  const Result<Unpacked> unpacked = bench ? upload_files(bench->admin(), *file) : bench.error();
  if (!unpacked) return unpacked.error();
  if (unpacked->map.empty()) {
    return Error{Errc::unprocessable, fmt::format("the bundle has no {}", bundled_map),
                 "make it with: modelmirror bundle export"};
  }
  const Result<UrlMap> map = parse_url_map(unpacked->map);
  if (!map) return located("the bundle's map", map.error());
  const Result<std::vector<Mapping>> mappings = new_mappings(*bench, *map, *unpacked);
  if (!mappings) return mappings.error();
  MM_TRY(file_records(bench->admin(), unpacked->records));
  MM_TRY(record(*bench, *map, unpacked->map, *mappings));
  const std::size_t count = map->mappings.items().size();
  if (arguments.wants_json()) {
    print_json(
        {{"mappings", count}, {"files", unpacked->files.size()}, {"bytes", unpacked->bytes}});
  } else {
    print_line(fmt::format("imported {} mappings and {} verified files ({})", count,
                           unpacked->files.size(), format_size(unpacked->bytes)));
  }
  return Exit::success;
}

}  // namespace

Command bundle_import_command() {
  return {.name = "bundle import",
          .summary = "Verify and store a bundle's files, and add its mappings",
          .example = "modelmirror bundle import models.tar --map url_map.json",
          .scope = Scope::client,
          .parameters = {{"FILE", "", "The tar that bundle export wrote", true},
                         {"--map", "FILE",
                          "Put its mappings and rules in this file, and not in the mirror"}},
          .run = bundle_import};
}

}  // namespace mm::cli
