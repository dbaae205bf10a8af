#include <fmt/format.h>

#include "cli/batch.h"
#include "cli/commands/commands.h"
#include "cli/map_editor.h"
#include "cli/map_file.h"
#include "cli/replies.h"
#include "common/json.h"
#include "config/map_text.h"

namespace mm::cli {
namespace {

// The mirror decides which files move with the item, so the body lists the candidate mappings.
Result<Json> acceptance_body(const Arguments& arguments, const MapEditor& editor,
                             const Item& item) {
  Json body = item.subject();
  for (const std::string& choice : arguments.all("--with")) {
    const std::size_t gap = choice.rfind('=');
    if (gap == std::string::npos) return invalid("--with has no hash", "write --with URL=HASH");
    body["with"][choice.substr(0, gap)] = choice.substr(gap + 1);
  }
  if (!editor.has_file()) return body;
  body["map"] = Json::array();
  for (const auto& [url, mapping] : editor.map().mappings.items()) {
    if (mapping->url.origin() == item.mapping.url.origin())
      body["map"].push_back(Item{*mapping}.subject());
  }
  return body;
}

// In one write, so that a mirror which follows the file moves them all at once.
Result<void> write_accepted(const MapEditor& editor, const Json& results, const Json& answer) {
  std::vector<Mapping> mappings;
  for (const Json& added : answer.value("added", Json::array())) {
    Result<Mapping> part = parse_mapping(dump_json(added), "");
    if (!part) return part.error();
    mappings.push_back(std::move(*part));
  }
  for (const Json& result : results) {
    if (!result.contains("mapping")) continue;
    Result<Mapping> next = parse_mapping(dump_json(result["mapping"]), "");
    if (!next) return next.error();
    if (const Mapping* present = editor.map().mappings.find(next->url.str()))
      next->path = present->path;
    mappings.push_back(std::move(*next));
  }
  std::vector<Url> urls;
  for (const Json& line : answer.value("removed", Json::array())) {
    const Result<Url> url = Url::parse(text_of(line, "url"));
    if (!url) return url.error();
    urls.push_back(*url);
  }
  note_dropped_objects(urls);
  return edit_file(editor.file(), [&](std::string_view text) {
    const Result<std::string> rest = without_mappings(text, urls);
    return rest ? with_mappings(*rest, mappings) : rest;
  });
}

void print_result(const Json& result) {
  const std::string field = result.contains("commit") ? "commit" : "sha256";
  const std::string before = text_of(result, "previous_" + field);
  print_line(fmt::format("{}  {}", text_of(result, field), text_of(result, "url")));
  print_diff(result.at("diff"), 2);
  print_changed_files(result, 2);
  if (before == text_of(result, field)) {
    print_note("it was that already");
  } else if (!before.empty()) {
    print_note(fmt::format(
        "it was {}, which --undo brings back if that file is stored or still has a source",
        before));
  }
}

Result<Exit> accept_reply(const Arguments& arguments, const MapEditor& editor) {
  if (arguments.has("--undo") || arguments.has("--sha256") || arguments.has("--commit"))
    return invalid("a reply has no other versions than the map's and upstream's",
                   "take an earlier one from the map's history");
  const Result<Replies> accepted =
      accept_replies(editor, replies_for(editor.map(), arguments.all("URL")));
  if (!accepted) return accepted.error();
  Json items = Json::array();
  for (const auto& [name, reply] : *accepted) {
    items.push_back({{"reply", name}, {"status", reply.status}, {"sha256", reply.sha256.hex()}});
    if (!arguments.wants_json()) print_line(fmt::format("{}  {}", reply.sha256.hex(), name));
  }
  if (arguments.wants_json()) print_json({{"items", items}});
  print_note("if the job now asks for other files, record it again with: modelmirror run --lock");
  return Exit::success;
}

Result<Exit> accept(const Arguments& arguments) {
  const Result<MapEditor> editor = MapEditor::open(arguments);
  if (!editor) return editor.error();
  if (!urls_of_files(editor->map(), arguments.all("URL"))) return accept_reply(arguments, *editor);
  const Result<std::vector<Item>> items = editor->items(arguments.all("URL"));
  if (!items) return items.error();
  const Item& item = items->front();
  const Result<Json> body = acceptance_body(arguments, *editor, item);
  if (!body) return body.error();

  const FillWatch watch(editor->admin(), fs::path(item.name()).filename());
  const std::string route = fmt::format("/acceptances?undo={}&{}&{}", arguments.has("--undo"),
                                        query_parameter("sha256", arguments.one("--sha256")),
                                        query_parameter("commit", arguments.one("--commit")));
  Result<Json> answer = editor->admin().call("POST", route, *body);
  if (!answer) return answer.error();
  Json results = answer->value("also", Json::array());
  answer->erase("also");
  results.insert(results.begin(), *answer);
  if (editor->has_file()) MM_TRY(write_accepted(*editor, results, *answer));

  for (Json& result : results) {
    result.erase("mapping");
    result["diff"] =
        editor->diff(item, text_of(result, "previous_sha256"), text_of(result, "sha256"));
    if (!arguments.wants_json()) print_result(result);
  }
  if (arguments.wants_json()) {
    Json first = results.front();
    first["also"] = Json(results.begin() + 1, results.end());
    print_json(first);
  }
  return Exit::success;
}

}  // namespace

Command accept_command() {
  return {.name = "accept",
          .summary = "Give jobs the bytes that a mapped URL has now",
          .example = "modelmirror accept https://example.com/a.onnx --map url_map.json",
          .scope = Scope::client,
          .parameters = {{"URL", "", "The mapped URL", true},
                         {"--sha256", "HASH", "Exactly this version, as drift or history shows it"},
                         {"--commit", "ID", "Exactly this commit, for a snapshot"},
                         {"--with", "URL=HASH", "The version of a file that moves with it", false,
                          true},
                         {"--undo", "", "Go back to the version before"},
                         map_parameter},
          .run = accept};
}

}  // namespace mm::cli
