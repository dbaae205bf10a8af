#include <fmt/format.h>

#include <map>
#include <thread>

#include "cli/commands/commands.h"
#include "cli/map_editor.h"
#include "cli/map_file.h"
#include "cli/output.h"
#include "cli/replies.h"
#include "common/units.h"
#include "config/file_pins.h"
#include "config/map_text.h"
#include "config/snapshot.h"
#include "server/policy/map_review.h"
#include "server/protocols/adapters.h"
#include "server/protocols/oci/names.h"

namespace mm::cli {
namespace {

struct Removal {
  Url url;
  std::string name;  // As the mirror is asked for it.
  std::string shown;
  std::string commit;        // Of the snapshot that was removed.
  std::size_t mappings = 0;  // With those that pin a snapshot's files.
};

// The manifests that are pinned beside `url`, as far as the mirror can give them.
Manifests read_manifests(const MapEditor& editor, const Url& url, const Mappings& all) {
  Manifests manifests;
  for (const Sha256& digest : manifests_beside(url, all)) {
    const Url pinned = oci::Name::parse(url).value_or(oci::Name()).beside("manifests", digest);
    std::string text;
    const auto append = [&](std::string_view piece) {
      text += piece;
      return Result<void>();
    };
    if (!editor.fetch({{pinned, digest}}) ||
        !editor.admin().read("/api/v1/blobs/" + digest.hex(), append))
      continue;
    if (const Result<oci::Manifest> manifest = oci::Manifest::parse(text))
      manifests.emplace(digest, *manifest);
  }
  return manifests;
}

// Only an image needs the mirror, so that a map can be edited while the data folder is in use.
Manifests read_manifests(const Arguments& arguments, const Url& url) {
  const Result<MapEditor> editor = oci::Name::parse(url) ? MapEditor::open(arguments) : Error();
  return editor ? read_manifests(*editor, url, mappings_of(editor->map())) : Manifests();
}

// The mapping, and those of its files if it is a snapshot, an image or a repository.
std::vector<Url> urls_to_remove(const Mapping& mapping, const Manifests& manifests,
                                const Mappings& all) {
  std::vector<Url> urls = dependents_of(mapping, manifests, all);
  if (const std::optional<std::string> repository = repository_pinned_by(mapping))
    urls = lines_of(*repository, all);
  std::erase(urls, mapping.url);
  urls.insert(urls.begin(), mapping.url);
  const FilePins pins = file_pins_of(mapping, all);
  if (pins.are_shared) return urls;
  for (const Mapping* pin : pins.mappings) urls.push_back(pin->url);
  return urls;
}

Result<void> remove_from_mirror(const MapEditor& editor, Removal& removal) {
  const Result<std::optional<Item>> found = editor.find(removal.url);
  if (!found) return found.error();
  const std::optional<Item>& item = *found;
  if (!item) return {};
  const bool has_parts =
      item->mapping.snapshot || item->mapping.reply || oci::Name::parse(removal.url);
  const Result<std::vector<Item>> items = has_parts ? editor.items() : std::vector{*item};
  if (!items) return items.error();
  std::vector<const Mapping*> all;
  std::map<std::string, std::string> ids;
  for (const Item& each : *items) {
    all.push_back(&each.mapping);
    ids[each.mapping.url.str()] = each.id;
  }
  for (const Url& url :
       urls_to_remove(item->mapping, read_manifests(editor, removal.url, all), all)) {
    const Result<Json> removed = editor.admin().call("DELETE", "/mappings/" + ids[url.str()]);
    if (removed) ++removal.mappings;
    // The pins of the mirror's map file stay.
    if (!removed && (url == item->mapping.url || removed.error().code != Errc::conflict))
      return removed.error();
  }
  if (item->mapping.snapshot) removal.commit = item->mapping.snapshot->commit;
  return {};
}

Result<void> remove_from_file(const fs::path& file, const Manifests& manifests, Removal& removal) {
  return edit_file(file, [&](std::string_view text) -> Result<std::string> {
    const Result<UrlMap> map = text.empty() ? UrlMap() : load_url_map(file);
    if (!map) return map.error();
    const Mapping* mapping = map->mappings.find(removal.url.str());
    const std::optional<std::string> cloned =
        mapping != nullptr ? repository_pinned_by(*mapping) : std::nullopt;
    const Replies replies = replies_for(*map, {cloned.value_or(removal.name)});
    removal.mappings = replies.empty() ? 0 : 1;
    if (mapping == nullptr && !replies.empty()) {
      const Result<std::string> rest = without_dependents(text, *map, replies);
      return rest ? without_replies(*rest, replies) : rest;
    }
    if (mapping == nullptr) {
      return Error{Errc::not_found, "it has no mapping of " + removal.shown,
                   "see which it has with: modelmirror ls --map FILE"};
    }
    const std::vector<Url> urls = urls_to_remove(*mapping, manifests, mappings_of(*map));
    removal.mappings = urls.size();
    if (mapping->snapshot) removal.commit = mapping->snapshot->commit;
    const Result<std::string> rest = without_mappings(text, urls);
    return rest ? without_replies(*rest, replies) : rest;
  });
}

// A mirror that runs with this very file takes a moment to read it again.
void wait_for_reload(const MapEditor& editor, const Removal& removal) {
  const Result<Json> status = editor.admin().call("GET", "/status");
  if (!status || fs::path(text_of(*status, "map_file")).filename() != editor.file().filename())
    return;
  const std::string route = "/mappings?" + query_parameter("url", removal.name);
  for (const Instant deadline = now() + 10s; now() < deadline;) {
    const Result<Json> views = editor.admin().list(route);
    if (!views || views->empty() || text_of(views->front(), "origin") != "file") return;
    std::this_thread::sleep_for(50ms);
  }
}

Result<Json> remove_stored(const MapEditor& editor, const Removal& removal, bool only_cached) {
  if (editor.has_file()) wait_for_reload(editor, removal);
  Result<Json> purged = editor.admin().call(
      "DELETE", fmt::format("/artifacts?{}&commit={}&only_cached={}&spare_other_maps={}",
                            query_parameter("url", removal.name), removal.commit, only_cached,
                            editor.has_file()));
  if (purged || removal.mappings == 0) return purged;
  const Error& error = purged.error();
  return Error{error.code, "the mapping is removed, but in the mirror " + error.cause,
               error.remedy};
}

// Returns the mirror's report of the stored files that it removed, or {} if it was not asked to.
Result<Json> remove_all(const Arguments& arguments, Removal& removal) {
  const bool purges = arguments.has("--purge");
  if (arguments.has("--map")) {
    MM_TRY(
        remove_from_file(arguments.one("--map"), read_manifests(arguments, removal.url), removal));
    MM_TRY(tidy_reply_folder(arguments.one("--map")));
    if (!purges) return Json::object();
  }
  const Result<MapEditor> editor = MapEditor::open(arguments);
  if (!editor) return editor.error();
  if (!editor->has_file()) MM_TRY(remove_from_mirror(*editor, removal));
  if (removal.mappings != 0 && !purges) return Json::object();
  return remove_stored(*editor, removal, !purges);
}

void print_removal(const Removal& removal, const Json& result) {
  if (removal.mappings != 0) print_line("removed the mapping of " + removal.shown);
  if (removal.mappings > 1)
    print_line(fmt::format("removed the pins of {} of its files", removal.mappings - 1));
  if (result.at("versions") != 0) {
    print_line(fmt::format("removed what was stored of {}, which frees {}", removal.shown,
                           format_size(result.value("freed", std::uint64_t{0}))));
  }
  for (const Json& file : result.value("kept", Json::array())) {
    const auto urls = file.value("urls", std::vector<std::string>());
    print_line(fmt::format(
        "{} ({}) stays, since it is also the file of {}", text_of(file, "sha256"),
        format_size(file.value("size", std::uint64_t{0})),
        urls.empty() ? "a mapping that is being added" : fmt::format("{}", fmt::join(urls, ", "))));
  }
  for (const Json& name : result.value("still_mapped", Json::array()))
    print_line(fmt::format("the files of {} stay, since it is mapped", name.get<std::string>()));
}

Result<Exit> rm(const Arguments& arguments) {
  const std::string given = arguments.one("URL");
  Result<Url> url = url_named(given);
  if (!url) {
    if (const Result<MapEditor> editor = MapEditor::open(arguments)) url = editor->url_of(given);
  }
  if (!url) return url.error();
  Removal removal{.url = *url, .name = url->str(), .shown = shown(*url)};
  if (is_revision_name(given)) removal.name = removal.shown = parse_revision_name(given)->name();

  const Result<Json> purged = remove_all(arguments, removal);
  if (!purged) return purged.error();
  Json result = {{"mapping", removal.mappings != 0}, {"versions", 0}, {"freed", 0}};
  result.update(*purged);
  result["url"] = removal.shown;
  if (removal.mappings == 0 && result["versions"] == 0 && result["freed"] == 0) {
    return Error{Errc::not_found, removal.shown + " is neither mapped nor stored",
                 "see what is with: modelmirror ls"};
  }
  if (arguments.wants_json()) {
    print_json(result);
  } else {
    print_removal(removal, result);
  }
  return Exit::success;
}

}  // namespace

Command rm_command() {
  return {.name = "rm",
          .summary = "Remove a URL's mapping, or else its cached copy",
          .example = "modelmirror rm https://example.com/a.onnx --map url_map.json",
          .scope = Scope::client,
          .parameters = {{"URL", "", "The URL, or hf://OWNER/REPO@REVISION", true},
                         {"--purge", "", "Remove a mapping's files and history too"},
                         map_parameter},
          .run = rm};
}

}  // namespace mm::cli
