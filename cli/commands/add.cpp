#include <fmt/format.h>

#include "cli/batch.h"
#include "cli/commands/commands.h"
#include "cli/commit_pin.h"
#include "cli/companions.h"
#include "cli/findings.h"
#include "cli/upload.h"
#include "common/json.h"
#include "server/policy/map_review.h"
#include "server/policy/secrets.h"
#include "server/protocols/adapters.h"
#include "server/protocols/github/github_file.h"

namespace mm::cli {
namespace {

// The URL's present mapping, if any, with the flags applied.
Result<Mapping> wanted_mapping(const Arguments& arguments, const MapEditor& editor,
                               const std::optional<Item>& present) {
  Json fields = present ? json_of(present->mapping) : Json::object();
  fields["url"] = arguments.one("URL");
  if (arguments.has("--sha256")) fields["sha256"] = arguments.one("--sha256");
  if (arguments.has("--source")) fields["sources"] = arguments.all("--source");
  if (arguments.has("--path")) fields["path"] = arguments.one("--path");
  if (arguments.has("--note")) fields["note"] = arguments.one("--note");
  if (arguments.has("--include")) fields["include"] = arguments.all("--include");
  if (is_revision_name(arguments.one("URL"))) {
    if (arguments.has("--commit")) fields["commit"] = arguments.one("--commit");
    if (arguments.has("--file"))
      return Error{Errc::invalid, "a snapshot is not one file", "leave --file out"};
  } else if (arguments.has("--include")) {
    return Error{Errc::invalid, "--include is for a snapshot",
                 "name one as hf://OWNER/REPO@REVISION"};
  }
  return parse_mapping(dump_json(fields), editor.map().base);
}

// A source is asked even if its bytes are stored, since other mirrors will depend on it.
Result<Stored> fetch_from_sources(const MapEditor& editor, const Mapping& mapping) {
  std::vector<Error> failures;
  for (const Url& source : mapping.sources_or_url()) {
    Result<Stored> stored = editor.sample(source, mapping.sha256);
    if (!stored && stored.error().code == Errc::unprocessable) {
      failures.push_back(stored.error());
      continue;
    }
    for (const Error& failure : failures) print_note("warning: " + failure.cause);
    return stored;
  }
  Error error = failures.front();
  for (const Error& failure : std::span(failures).subspan(1)) error.cause += "; " + failure.cause;
  if (!mapping.sources.empty()) return error;
  const Mapping* present = editor.map().mappings.find(mapping.url.str());
  const bool keeps_pin = present != nullptr && present->sha256 && present->sha256 == mapping.sha256;
  Result<Stored> stored = keeps_pin ? editor.look_up({mapping}) : editor.look_up_own({mapping});
  if (!stored) return Error{error.code, error.cause, "or name a copy with --source or --file"};
  print_note("warning: the stored copy is pinned, since " + error.cause);
  return stored;
}

// Jobs keep getting the same bytes until someone accepts others.
Result<void> hold_to_present(const MapEditor& editor, const Item& present, Mapping& mapping) {
  std::optional<Sha256> held = present.mapping.sha256;
  if (const Result<Stored> stored = editor.look_up(present)) held = stored->sha256;
  if (present.mapping.sha256 && mapping.sha256 != held) {
    return Error{Errc::conflict,
                 fmt::format("{} is pinned to {} already", present.name(), held->hex()),
                 "move it to other bytes with: modelmirror accept"};
  }
  if (!mapping.sha256) mapping.sha256 = held;
  return {};
}

Result<std::vector<Mapping>> check_and_pin(const Arguments& arguments, const MapEditor& editor,
                                           Mapping mapping) {
  if (arguments.has("--file")) {
    const Result<Stored> stored = upload(editor.admin(), arguments.one("--file"), mapping);
    if (!stored) return stored.error();
    mapping = pinned_to(mapping, *stored);
  }
  const FillWatch watch(editor.admin(), fs::path(mapping.url.path()).filename());
  const bool pins_commit = arguments.has("--pin-commit") || arguments.has("--commit");
  const std::optional<GitHubFile> file = GitHubFile::parse(mapping.url);
  if (pins_commit && !file) {
    return Error{Errc::invalid, shown(mapping.url) + " is not a file in a GitHub repository",
                 "leave --pin-commit out"};
  }
  const bool needs_commit = pins_commit && (arguments.has("--commit") || follows_a_branch(mapping));
  if (!arguments.has("--file") && (!needs_commit || arguments.has("--source"))) {
    const Result<Stored> stored = fetch_from_sources(editor, mapping);
    if (!stored) return stored.error();
    mapping = pinned_to(mapping, *stored);
  }
  if (needs_commit) return pin_to_commit(editor, mapping, arguments.one("--commit"));
  return std::vector{mapping};
}

bool says_anything_new(const Arguments& arguments, const MapEditor& editor, const Item& present,
                       const Mapping& mapping) {
  const Mapping& before = present.mapping;
  const bool is_pinned = before.sha256 || (!editor.has_file() && !arguments.has("--sha256"));
  return !is_pinned || arguments.has("--file") || arguments.has("--commit") ||
         (arguments.has("--pin-commit") && follows_a_branch(mapping)) ||
         mapping.sources != before.sources || mapping.path != before.path ||
         mapping.note != before.note;
}

Result<std::vector<Mapping>> add_snapshot(const MapEditor& editor, const Mapping& mapping,
                                          const std::optional<Item>& present) {
  const FillWatch watch(editor.admin(), shown(mapping));
  const Result<Stored> stored = editor.fetch({mapping});
  if (!stored) return stored.error();
  std::vector pinned = {pinned_to(mapping, *stored)};
  MM_TRY(check_against_policy(editor, pinned.front()));
  if (!present || present->mapping != pinned.front()) MM_TRY(editor.record(pinned));
  return pinned;
}

// Nothing is recorded unless the whole set can be. The first `recorded` are in the map already.
Result<std::vector<Mapping>> record_set(const Arguments& arguments, const MapEditor& editor,
                                        std::vector<Mapping> set, std::ptrdiff_t recorded) {
  if (!arguments.has("--no-companions")) {
    const FillWatch watch(editor.admin(), "companions");
    const std::optional<fs::path> folder =
        arguments.has("--file") ? std::optional(fs::path(arguments.one("--file")).parent_path())
                                : std::nullopt;
    const Result<std::vector<Mapping>> companions = fetch_companions(editor, set, folder);
    if (!companions) return companions.error();
    set.insert(set.end(), companions->begin(), companions->end());
  }
  for (const Mapping& member : set) MM_TRY(check_against_policy(editor, member));
  MM_TRY(editor.record({set.begin() + recorded, set.end()}));
  return set;
}

Result<std::vector<Mapping>> add_mappings(const Arguments& arguments, const MapEditor& editor) {
  const Result<Mapping> given = wanted_mapping(arguments, editor, std::nullopt);
  const Result<std::optional<Item>> found = given ? editor.find(given->url) : given.error();
  if (!found) return found.error();
  const std::optional<Item>& present = *found;
  Result<Mapping> mapping = wanted_mapping(arguments, editor, present);
  if (!mapping) return mapping.error();
  if (mapping->snapshot) return add_snapshot(editor, *mapping, present);
  if (present) {
    MM_TRY(hold_to_present(editor, *present, *mapping));
    if (!says_anything_new(arguments, editor, *present, *mapping)) {
      const FillWatch watch(editor.admin(), fs::path(mapping->url.path()).filename());
      const Result<Stored> stored = editor.fetch(*present);
      if (!stored) return stored.error();
      return record_set(arguments, editor, {pinned_to(*mapping, *stored)}, 1);
    }
    const auto is_secret = [](const Url& url) { return has_secret_query(url.str()); };
    if (!editor.has_file() && !arguments.has("--source") &&
        std::ranges::any_of(mapping->sources, is_secret)) {
      return Error{Errc::invalid, "the mirror does not give the secrets in its sources back",
                   "give each --source again"};
    }
  }
  Result<std::vector<Mapping>> mappings = check_and_pin(arguments, editor, *mapping);
  return mappings ? record_set(arguments, editor, *mappings, 0) : mappings;
}

Json shown_json(const Mapping& mapping) {
  Json object = json_of(mapping);
  if (mapping.snapshot) return object;
  object["url"] = shown(mapping);
  object["sources"] = Json::array();
  for (const Url& source : mapping.sources) object["sources"].push_back(shown(source));
  return object;
}

Result<Exit> add(const Arguments& arguments) {
  const Result<MapEditor> editor = MapEditor::open(arguments);
  const Result<std::vector<Mapping>> mappings =
      editor ? add_mappings(arguments, *editor) : editor.error();
  if (!mappings) return mappings.error();
  Json result = shown_json(mappings->front());
  result["state"] = "stored";
  result["also"] = Json::array();
  for (const Mapping& mapping : *mappings) {
    if (&mapping != mappings->data()) result["also"].push_back(shown_json(mapping));
    if (!arguments.wants_json()) print_line(fmt::format("{}  {}", pin_of(mapping), shown(mapping)));
  }
  if (arguments.wants_json()) print_json(result);
  return Exit::success;
}

}  // namespace

Command add_command() {
  return {
      .name = "add",
      .summary = "Fetch a URL, check it, pin it, and keep serving those bytes for it",
      .example =
          "modelmirror add https://example.com/a.onnx --source https://copy.example/a.onnx --map "
          "url_map.json",
      .scope = Scope::client,
      .parameters =
          {{"URL", "", "The URL that jobs ask for, or hf://OWNER/REPO@REVISION", true},
           {"--sha256", "HASH", "The hash that the file must have"},
           {"--source", "URL", "Where to fetch it instead, tried in order", false, true},
           {"--file", "FILE", "Upload this file instead, for a link that is dead"},
           {"--path", "PATH", "Its name under /files"},
           {"--note", "TEXT", "Free text to keep with it"},
           {"--pin-commit", "", "Fetch a GitHub branch URL from a commit that has the same bytes"},
           {"--commit", "ID", "The commit for --pin-commit or a snapshot (default: look it up)"},
           {"--include", "GLOB", "The files of a snapshot to fetch now (default: all)", false,
            true},
           {"--no-companions", "", "Leave out the files that it names, such as a model's weights"},
           {"--map", "FILE", "Record it in this file, and not in the mirror"}},
      .run = add};
}

}  // namespace mm::cli
