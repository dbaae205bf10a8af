#include "cli/map_editor.h"

#include <fmt/format.h>

#include "cli/map_file.h"
#include "common/event_loop.h"
#include "common/json.h"
#include "common/text.h"
#include "common/units.h"
#include "config/map_text.h"
#include "config/reply_mapping.h"
#include "config/snapshot.h"
#include "server/policy/known_name.h"
#include "server/protocols/adapters.h"
#include "server/protocols/git/names.h"
#include "server/protocols/redirects.h"
#include "server/upstream/reply_fetch.h"

namespace mm::cli {
namespace {

Result<Item> item_in(Json view) {
  const std::string id = text_of(view, "id");
  if (view["pinned"] != true) {
    view.erase("sha256");
    view.erase("size");
  }
  for (const char* field : {"id", "pinned", "origin", "state", "error"}) view.erase(field);
  if (view["sources"].empty()) view.erase("sources");
  const Result<Mapping> mapping = parse_mapping(dump_json(view), "");
  if (!mapping) return mapping.error();
  return Item{*mapping, id};
}

Result<Stored> stored_in(const Result<Json>& answer) {
  if (!answer) return answer.error();
  return Stored{Sha256::from_hex(text_of(*answer, "sha256")).value_or(Sha256()),
                answer->value("size", std::uint64_t{0}), answer->value("fetched", true),
                text_of(*answer, "commit"), text_of(*answer, "redirected_to")};
}

Json body_of(const Mapping& mapping) {
  Json body = json_of(mapping);
  body["url"] = key_of(mapping);
  return body;
}

}  // namespace

std::string Item::name() const { return id.empty() ? shown(mapping) : name_of(mapping); }

Json Item::subject() const { return id.empty() ? body_of(mapping) : Json{{"id", id}}; }

Result<MapEditor> MapEditor::open(const Arguments& arguments) {
  return open(arguments, arguments.one(map_parameter.name));
}

Result<MapEditor> MapEditor::open(const Arguments& arguments, const fs::path& map_file) {
  Arguments own = arguments;
  Result<UrlMap> map = UrlMap();
  std::error_code absent;
  if (fs::exists(map_file, absent) && !fs::is_empty(map_file, absent)) {
    map = load_url_map(map_file);
    own.settings["map"] = {map_file.string()};  // An in-process server must keep its files.
  }
  if (!map) return map.error();
  Result<AdminClient> admin = AdminClient::connect(own);
  if (!admin) return admin.error();
  MapEditor editor(std::move(*admin));
  editor.file_ = map_file;
  editor.map_ = std::move(*map);
  if (editor.map_.replies.empty()) return editor;
  const Result<Settings> settings = arguments.load_settings();
  if (!settings) return settings.error();
  editor.upstream_.settings = settings->upstream;
  return editor;
}

Result<Url> MapEditor::renew(const Url& link) const {
  return run_here(renew_link(upstream_, map_.replies, link));
}

Result<std::vector<Item>> MapEditor::items(const std::vector<std::string>& urls) const {
  if (std::error_code absent; has_file() && !fs::exists(file_, absent)) {
    return Error{Errc::invalid, "there is no map at " + file_.string(), "name one with --map"};
  }
  std::vector<Item> found;
  for (const std::string& text : urls) {
    const Result<Url> url = url_of(text);
    const Result<std::optional<Item>> item = url ? find(*url) : url.error();
    if (!item) return item.error();
    if (!*item) {
      return Error{Errc::not_found, quoted_url(text) + " is not mapped",
                   "check the URL, or name the map that has it with --map"};
    }
    found.push_back(**item);
  }
  return urls.empty() ? all_items() : found;
}

Result<Url> MapEditor::url_of(const std::string& name) const {
  Result<Url> url = url_named(name);
  if (url) return url;
  const Result<std::vector<Item>> all = all_items();
  if (!all) return all.error();
  std::vector<Url> named;
  for (const Item& item : *all) {
    if (known_name_of(item.mapping.url).str() == name) named.push_back(item.mapping.url);
  }
  if (named.size() > 1)
    return invalid("several mappings have this name", "give the URL, which `ls --json` shows");
  return named.empty() ? url : named.front();
}

Result<std::vector<Item>> MapEditor::all_items() const {
  std::vector<Item> found;
  for (const auto& [url, mapping] : map_.mappings.items()) found.push_back({*mapping});
  const Result<Json> views = has_file() ? Json::array() : admin_.list("/mappings");
  if (!views) return views.error();
  for (const Json& view : *views) {
    const Result<Item> item = item_in(view);
    if (!item) return item.error();
    found.push_back(*item);
  }
  return found;
}

Result<std::optional<Item>> MapEditor::find(const Url& url) const {
  if (has_file()) {
    const Mapping* mapping = map_.mappings.find(url.str());
    return mapping == nullptr ? std::nullopt : std::optional(Item{*mapping});
  }
  // A git repository is mapped by its refs.
  const Url refs = git::refs_url(git::repository_at(url)).value_or(url);
  for (const Url& name : {url, mapping_of({.key = {.url = refs}}).url}) {
    const Result<Json> views = admin_.list("/mappings?" + query_parameter("url", name.str()));
    if (!views) return views.error();
    if (views->empty()) continue;
    const Result<Item> item = item_in(views->front());
    if (!item) return item.error();
    return std::optional(*item);
  }
  return std::nullopt;
}

Result<void> MapEditor::record(const std::vector<Mapping>& mappings) const {
  if (has_file()) {
    // Stored under their own URLs, the files are kept, and become those URLs' history.
    for (const Mapping& mapping : mappings) MM_TRY(fetch({mapping}));
    return edit_file(file_, [&](std::string_view text) { return with_mappings(text, mappings); });
  }
  for (const Mapping& mapping : mappings) {
    const Result<std::optional<Item>> present = find(mapping.url);
    if (!present) return present.error();
    const std::string route = *present ? "/mappings/" + (*present)->id : "/mappings";
    MM_TRY(admin_.call(*present ? "PUT" : "POST", route + "?wait=true&checked=true",
                       body_of(mapping)));
  }
  return {};
}

Result<Stored> MapEditor::fetch(const Item& item) const {
  Item wanted = item;
  const Mapping& mapping = item.mapping;
  if (is_stable_link(mapping.url) && mapping.sources.empty() && !look_up(item)) {
    const Result<Url> link = renew(mapping.url);
    if (link) wanted.mapping.sources = {*link};
  }
  return stored_in(admin_.call("POST", "/fetches", wanted.subject()));
}

Result<Stored> MapEditor::look_up(const Item& item) const {
  return stored_in(admin_.call("POST", "/fetches?stored=true", item.subject()));
}

Result<Stored> MapEditor::look_up_own(const Item& item) const {
  return stored_in(admin_.call("POST", "/fetches?stored=true&check=true", item.subject()));
}

Result<Stored> MapEditor::sample(const Url& url, const std::optional<Sha256>& sha256,
                                 bool retries) const {
  return stored_in(
      admin_.call("POST", retries ? "/samples" : "/samples?quick=true", body_of({url, sha256})));
}

Json MapEditor::diff(const Item& item, const std::string& before, const std::string& after) const {
  if (item.mapping.snapshot || before.empty() || after.empty() || before == after) return nullptr;
  const Result<Json> found = admin_.call("GET", fmt::format("/blobs/{}/diff?to={}", before, after));
  return found ? *found : Json();
}

void print_diff(const Json& diff, std::size_t indent) {
  constexpr std::size_t most_shown = 20;
  const Json changes = diff.is_object() ? diff.value("changes", Json::array()) : Json::array();
  for (std::size_t at = 0; at < std::min(changes.size(), most_shown); ++at) {
    print_line(std::string(indent, ' ') + changes[at].get<std::string>());
  }
  if (changes.size() > most_shown) {
    print_line(fmt::format("{:{}}and {} more; see: modelmirror diff", "", indent,
                           changes.size() - most_shown));
  }
}

void print_changed_files(const Json& answer, std::size_t indent) {
  for (const Json& file : answer.value("changed_files", Json())) {
    std::string line = fmt::format("{:{}}{}: {}", "", indent, text_of(file, "change"),
                                   without_controls(text_of(file, "path")));
    if (const std::optional<std::uint64_t> size = parse_number(text_of(file, "size"))) {
      const std::string hash = text_of(file, "sha256");
      line += fmt::format(" ({}{}{})", format_size(*size), hash.empty() ? "" : ", ", hash);
    }
    print_line(line);
  }
}

std::string shown(const Mapping& mapping) {
  return mapping.snapshot ? name_of(mapping) : shown(mapping.url);
}

std::string pin_of(const Mapping& mapping) {
  if (mapping.snapshot) return mapping.snapshot->commit;
  return mapping.sha256 ? mapping.sha256->hex() : "";
}

Mapping pinned_to(Mapping mapping, const Stored& stored) {
  if (mapping.snapshot) {
    mapping.sources = snapshot_of(*resource_of(mapping.url), stored.commit).sources;
    mapping.snapshot->commit = stored.commit;
    return mapping;
  }
  mapping.sha256 = stored.sha256;
  mapping.size = stored.size;
  if (!stored.redirected_to.empty()) mapping.headers.set(redirect_field, stored.redirected_to);
  return mapping;
}

std::string text_of(const Json& object, std::string_view field) {
  const auto found = object.find(field);
  if (found == object.end() || found->is_null()) return "";
  return found->is_string() ? found->get<std::string>() : dump_json(*found);
}

}  // namespace mm::cli
