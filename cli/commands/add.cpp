#include <fmt/format.h>

#include "cli/batch.h"
#include "cli/commands/commands.h"
#include "cli/commit_pin.h"
#include "cli/part_file.h"
#include "common/json.h"
#include "server/policy/github.h"
#include "server/policy/impostor.h"
#include "server/policy/map_review.h"
#include "server/policy/secrets.h"

namespace mm::cli {
namespace {

// What the flags say, over what the URL is mapped to already.
Result<Mapping> wanted_mapping(const Arguments& arguments, const Workbench& bench,
                               const std::optional<Item>& present) {
  Json fields = present ? json_of(present->mapping) : Json::object();
  fields["url"] = arguments.one("URL");
  if (arguments.has("--sha256")) fields["sha256"] = arguments.one("--sha256");
  if (arguments.has("--source")) fields["sources"] = arguments.all("--source");
  if (arguments.has("--path")) fields["path"] = arguments.one("--path");
  if (arguments.has("--note")) fields["note"] = arguments.one("--note");
  return parse_mapping(dump_json(fields), bench.map().base);
}

Result<void> check_is_no_impostor(const File& file, std::uint64_t size, const Url& url) {
  std::string start(std::min<std::uint64_t>(size, sniff_size), '\0');
  MM_TRY(file.read(0, start));
  const Content content = sniff(start, start.size() == size, "");
  if (content == Content::lfs_pointer || (content == Content::page && !has_page_name(url))) {
    return impostor_error(content, file.path().string());
  }
  return {};
}

Result<Stored> upload(const AdminClient& admin, const fs::path& path, const Mapping& mapping) {
  if (std::error_code absent; !fs::is_regular_file(path, absent)) {
    return Error{Errc::invalid, path.string() + " is not a file", "check --file"};
  }
  const Result<File> file = File::open(path);
  const Result<FileStatus> status = file ? file->status() : file.error();
  const Result<Sha256> sha256 = status ? hash_of(*file) : status.error();
  if (!sha256) return sha256.error();
  if (!mapping.sha256) MM_TRY(check_is_no_impostor(*file, status->size, mapping.url));
  if (mapping.sha256.value_or(*sha256) != *sha256) {
    return Error{Errc::wrong_bytes,
                 fmt::format("{} has the SHA-256 {}, not {}", path.string(), sha256->hex(),
                             mapping.sha256->hex()),
                 "check the file and the hash"};
  }
  Progress progress(path.filename().string());
  std::string block;
  std::uint64_t sent = 0;
  MM_TRY(admin.upload(*sha256, status->size, [&]() -> Result<std::string_view> {
    progress.update(sent, status->size);
    block.resize(std::min(mib, status->size - sent));
    MM_TRY(file->read(std::exchange(sent, sent + block.size()), block));
    return std::string_view(block);
  }));
  return Stored{*sha256, status->size};
}

// A source is asked even if its bytes are stored, since other mirrors will depend on it.
Result<Stored> fetch_from_sources(const Workbench& bench, const Mapping& mapping) {
  std::vector<Error> failures;
  for (const Url& source : mapping.sources.empty() ? std::vector{mapping.url} : mapping.sources) {
    Result<Stored> stored = bench.sample(source, mapping.sha256);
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
  Result<Stored> stored = bench.look_up({mapping});
  if (!stored) return Error{error.code, error.cause, "or name a copy with --source or --file"};
  print_note("warning: the stored copy is pinned, since " + error.cause);
  return stored;
}

// Jobs keep getting the same bytes until someone accepts others.
Result<void> hold_to_present(const Workbench& bench, const Item& present, Mapping& mapping) {
  std::optional<Sha256> held = present.mapping.sha256;
  if (const Result<Stored> stored = bench.look_up(present)) held = stored->sha256;
  if (present.mapping.sha256 && mapping.sha256 != held) {
    return Error{Errc::conflict,
                 fmt::format("{} is pinned to {} already", present.name(), held->hex()),
                 "move it to other bytes with: modelmirror accept"};
  }
  if (!mapping.sha256) mapping.sha256 = held;
  return {};
}

Result<std::vector<Mapping>> check_and_pin(const Arguments& arguments, const Workbench& bench,
                                           Mapping mapping) {
  if (arguments.has("--file")) {
    const Result<Stored> stored = upload(bench.admin(), arguments.one("--file"), mapping);
    if (!stored) return stored.error();
    mapping = pinned_to(mapping, *stored);
  }
  const FillWatch watch(bench.admin(), fs::path(mapping.url.path()).filename());
  const bool pins_commit = arguments.has("--pin-commit") || arguments.has("--commit");
  const std::optional<GitHubFile> file = GitHubFile::parse(mapping.url);
  if (pins_commit && !file) {
    return Error{Errc::invalid, shown(mapping.url) + " is not a file in a GitHub repository",
                 "leave --pin-commit out"};
  }
  const bool needs_commit = pins_commit && (arguments.has("--commit") || follows_a_branch(mapping));
  if (!arguments.has("--file") && (!needs_commit || arguments.has("--source"))) {
    const Result<Stored> stored = fetch_from_sources(bench, mapping);
    if (!stored) return stored.error();
    mapping = pinned_to(mapping, *stored);
  }
  if (needs_commit) return pin_to_commit(bench, mapping, arguments.one("--commit"));
  return std::vector{mapping};
}

bool says_anything_new(const Arguments& arguments, const Workbench& bench, const Item& present,
                       const Mapping& mapping) {
  const Mapping& before = present.mapping;
  const bool is_pinned = before.sha256 || (!bench.has_file() && !arguments.has("--sha256"));
  return !is_pinned || arguments.has("--file") || arguments.has("--commit") ||
         (arguments.has("--pin-commit") && follows_a_branch(mapping)) ||
         mapping.sources != before.sources || mapping.path != before.path ||
         mapping.note != before.note;
}

Result<std::vector<Mapping>> add_mappings(const Arguments& arguments, const Workbench& bench) {
  const Result<Mapping> given = wanted_mapping(arguments, bench, std::nullopt);
  const Result<std::optional<Item>> found = given ? bench.find(given->url) : given.error();
  if (!found) return found.error();
  const std::optional<Item>& present = *found;
  Result<Mapping> mapping = wanted_mapping(arguments, bench, present);
  if (!mapping) return mapping.error();
  if (present) {
    MM_TRY(hold_to_present(bench, *present, *mapping));
    if (!says_anything_new(arguments, bench, *present, *mapping)) {
      const FillWatch watch(bench.admin(), fs::path(mapping->url.path()).filename());
      const Result<Stored> stored = bench.fetch(*present);
      if (!stored) return stored.error();
      return std::vector{pinned_to(*mapping, *stored)};
    }
    const auto is_secret = [](const Url& url) { return has_secret_query(url.str()); };
    if (!bench.has_file() && !arguments.has("--source") &&
        std::ranges::any_of(mapping->sources, is_secret)) {
      return Error{Errc::invalid, "the mirror does not give the secrets in its sources back",
                   "give each --source again"};
    }
  }
  Result<std::vector<Mapping>> mappings = check_and_pin(arguments, bench, *mapping);
  if (mappings) MM_TRY(bench.record(*mappings));
  return mappings;
}

Json shown_json(const Mapping& mapping) {
  Json object = json_of(mapping);
  object["url"] = shown(mapping.url);
  object["sources"] = Json::array();
  for (const Url& source : mapping.sources) object["sources"].push_back(shown(source));
  return object;
}

Result<Exit> add(const Arguments& arguments) {
  const Result<Workbench> bench = Workbench::open(arguments);
  const Result<std::vector<Mapping>> mappings =
      bench ? add_mappings(arguments, *bench) : bench.error();
  if (!mappings) return mappings.error();
  Json result = shown_json(mappings->front());
  result["state"] = "stored";
  result["also"] = Json::array();
  for (const Mapping& mapping : *mappings) {
    if (&mapping != mappings->data()) result["also"].push_back(shown_json(mapping));
    if (!arguments.wants_json())
      print_line(fmt::format("{}  {}", mapping.sha256->hex(), shown(mapping.url)));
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
      .parameters = {{"URL", "", "The URL that jobs ask for", true},
                     {"--sha256", "HASH", "The hash that the file must have"},
                     {"--source", "URL", "Where to fetch it instead, tried in order", false, true},
                     {"--file", "FILE", "Upload this file instead, for a link that is dead"},
                     {"--path", "PATH", "Its name under /files"},
                     {"--note", "TEXT", "Free text to keep with it"},
                     {"--pin-commit", "",
                      "Fetch a GitHub branch URL from a commit that has the same bytes"},
                     {"--commit", "ID", "The commit for --pin-commit (default: search the branch)"},
                     {"--map", "FILE", "Record it in this file, and not in the mirror"}},
      .run = add};
}

}  // namespace mm::cli
