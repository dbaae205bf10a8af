#include <fmt/format.h>

#include <map>

#include "cli/batch.h"
#include "cli/commands/commands.h"
#include "cli/map_editor.h"
#include "cli/map_file.h"
#include "common/json.h"
#include "config/fields.h"
#include "server/policy/map_review.h"
#include "server/policy/routing.h"
#include "server/protocols/adapters.h"

namespace mm::cli {
namespace {

using Remarks = std::vector<Remark>;

Url a_file_of(const Mapping& snapshot) { return resource_of(snapshot.url)->file("file").url(); }

Remarks review_text(const std::string& text) {
  const Result<UrlMap> map = parse_url_map(text);
  if (!map) return {{true, "invalid", "", map.error().message()}};
  const Json document = parse_json(text).value();
  const Json* rules = find_field(document, "rules");
  Remarks remarks = review(*map, rules != nullptr ? rules->size() : 0);
  for (const auto& [url, mapping] : map->mappings.items()) {
    const Rule* ban = ban_on(*map, mapping->snapshot ? a_file_of(*mapping) : mapping->url);
    if (ban == nullptr) continue;
    remarks.push_back(
        {false, "denied", shown(*mapping),
         fmt::format("the rule for {} denies it, so no job gets it; remove one of them",
                     ban->match.str())});
  }
  return remarks;
}

// A commit determines its files, so it is enough that upstream knows the commit.
Result<Remarks> review_snapshot(const MapEditor& editor, const Mapping& snapshot) {
  const Result<Stored> found = editor.sample(snapshot.sources.front(), std::nullopt, false);
  if (found) return Remarks();
  if (found.error().code != Errc::unprocessable) return found.error();
  return Remarks{{true, "bad_source", shown(snapshot), found.error().cause}};
}

// Every source is asked, whatever is stored, and must match the pin or else the first source.
Result<Remarks> review_sources(const MapEditor& editor, const Mapping& mapping) {
  if (mapping.snapshot) return review_snapshot(editor, mapping);
  const bool is_known_dead = mapping.note.find(dead_link_mark) != std::string::npos;
  std::optional<Sha256> expected = mapping.sha256;
  Remarks remarks;
  for (const Url& source : mapping.sources_or_url()) {
    const Result<Stored> found = editor.sample(source, expected, false);
    const std::string name = "the source " + shown(source);
    if (!found && found.error().code != Errc::unprocessable) return found.error();
    if (!found) {
      remarks.push_back({!is_known_dead || source != mapping.url, "bad_source", shown(mapping.url),
                         fmt::format("{} is dead or wrong: {}", name, found.error().cause)});
      continue;
    }
    expected = found->sha256;
    if (mapping.size.value_or(found->size) != found->size) {
      remarks.push_back({true, "size", shown(mapping.url),
                         fmt::format("{} has {} bytes, not {}; correct the size", name, found->size,
                                     *mapping.size)});
    }
  }
  return remarks;
}

Result<void> review_by_fetching(const Arguments& arguments, const fs::path& file,
                                Remarks& remarks) {
  const Result<unsigned> threads = parallelism(arguments);
  const Result<MapEditor> editor = threads ? MapEditor::open(arguments, file) : threads.error();
  const Result<std::vector<Item>> items = editor ? editor->items() : editor.error();
  if (!items) return items.error();
  std::vector<Result<Remarks>> results(items->size());
  in_parallel(editor->admin(), items->size(), *threads,
              [&](std::size_t at) { results[at] = review_sources(*editor, (*items)[at].mapping); });
  for (const Result<Remarks>& result : results) {
    if (!result) return result.error();
    remarks.insert(remarks.end(), result->begin(), result->end());
  }
  return {};
}

// An imported map has the same warning for every entry, which would bury the others.
void print_remarks(const Remarks& remarks, const std::string& file, bool shows_all) {
  constexpr std::size_t most_alike = 3;
  std::map<std::string, std::size_t> warnings;  // By kind.
  for (const Remark& remark : remarks) {
    if (!remark.is_error && !shows_all && ++warnings[remark.kind] > most_alike) continue;
    print_line(fmt::format("{}: {}: {}{}{}", file, remark.is_error ? "error" : "warning",
                           remark.subject, remark.subject.empty() ? "" : ": ", remark.text));
  }
  for (const auto& [kind, count] : warnings) {
    if (count <= most_alike) continue;
    print_line(fmt::format("{}: warning: and {} more of the kind \"{}\"; --all lists them", file,
                           count - most_alike, kind));
  }
}

Result<Exit> map_check(const Arguments& arguments) {
  const Result<fs::path> file = map_file_of(arguments, "FILE");
  const Result<std::string> text = file ? read_text_file(*file, max_map_size) : file.error();
  if (!text) return text.error();
  Remarks remarks = review_text(*text);
  if (arguments.has("--fetch") && parse_url_map(*text))
    MM_TRY(review_by_fetching(arguments, *file, remarks));

  const auto errors = std::ranges::count(remarks, true, &Remark::is_error);
  const auto warnings = std::ssize(remarks) - errors;
  Json items = Json::array();
  for (const Remark& remark : remarks) {
    const char* const level = remark.is_error ? "error" : "warning";
    items.push_back({{"level", level},
                     {"kind", remark.kind},
                     {"subject", remark.subject},
                     {"text", remark.text}});
  }
  if (arguments.wants_json()) {
    print_json({{"items", items}, {"errors", errors}, {"warnings", warnings}});
  } else {
    print_remarks(remarks, file->string(), arguments.has("--all"));
    print_line(remarks.empty() ? file->string() + " is in order"
                               : fmt::format("{} errors, {} warnings", errors, warnings));
  }
  return errors != 0 || (warnings != 0 && arguments.has("--strict")) ? Exit::no : Exit::success;
}

}  // namespace

Command map_check_command() {
  return {.name = "map check",
          .summary = "Find mistakes, shadowed rules, unpinned entries and branch URLs in a map",
          .example = "modelmirror map check url_map.json --fetch",
          .scope = Scope::client,
          .parameters = {{"FILE", "", "The map (default: url_map.json)"},
                         {"--map", "FILE", "The same"},
                         {"--fetch", "", "Also ask every source, to find dead or wrong ones"},
                         {"--all", "", "List every warning, and not only the first of each kind"},
                         {"--strict", "", "Exit with 1 on warnings too"},
                         parallel_parameter},
          .run = map_check};
}

}  // namespace mm::cli
