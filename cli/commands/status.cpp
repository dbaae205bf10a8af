// The `status` and `explain` commands.

#include <fmt/format.h>

#include "cli/commands/commands.h"
#include "cli/map_editor.h"
#include "common/json.h"
#include "config/fields.h"

namespace mm::cli {
namespace {

void print_row(std::string_view label, std::string_view text) {
  if (!text.empty()) print_line(fmt::format("{:<14} {}", label, text));
}

std::string size_in(const Json& object, std::string_view field) {
  return format_size(object.value(field, std::uint64_t{0}));
}

void print_status(const Json& status) {
  const Json& store = status.at("store");
  const bool is_running = status.value("running", false);
  print_row("server", is_running ? fmt::format("{} since {}{}{}", text_of(status, "listen"),
                                               text_of(status, "started_at"),
                                               status.value("strict", false) ? ", strict" : "",
                                               status.value("offline", false) ? ", offline" : "")
                                 : "not running");
  print_row("version", text_of(status, "version"));
  print_row("data folder", text_of(store, "folder"));
  print_row("map file", text_of(status, "map_file"));
  print_row("map", fmt::format("{} mappings, {} rules", text_of(status, "mappings"),
                               text_of(status, "rules")));
  print_row("stored",
            fmt::format("{} files, {}", text_of(store, "files"), size_in(store, "bytes")));
  print_row("unfinished", fmt::format("{}, {} fills running", size_in(store, "unfinished_bytes"),
                                      text_of(status, "fills")));
  print_row("disk", fmt::format("{} free of {}", size_in(store, "disk_available"),
                                size_in(store, "disk_capacity")));
  print_row("CA expires", text_of(status, "ca_expires_at"));
  for (const auto& outcome : status.at("outcomes").items()) {
    const Json& count = outcome.value();
    if (count.at("requests") == 0) continue;
    print_row(outcome.key(),
              fmt::format("{} requests, {}", text_of(count, "requests"), size_in(count, "bytes")));
  }
}

Result<Exit> status(const Arguments& arguments) {
  const Result<AdminClient> admin = AdminClient::connect(arguments);
  Result<Json> state = admin ? admin->call("GET", "/status") : admin.error();
  if (!state) return state.error();
  (*state)["running"] = admin->embedded_server() == nullptr;
  if (admin->embedded_server() != nullptr) (*state)["listen"] = (*state)["started_at"] = nullptr;
  if (arguments.wants_json()) {
    print_json(*state);
  } else {
    print_status(*state);
  }
  return Exit::success;
}

std::string disposition_text(const Json& disposition) {
  const std::string action = text_of(disposition, "action");
  if (action == "refuse") return "refused: " + text_of(disposition, "reason");
  if (action == "tunnel") return "passed through in a blind tunnel, and not stored";
  if (action == "pass") return "passed through, and not stored";
  if (action == "serve") return "served from the store: " + text_of(disposition, "sha256");
  const std::string sources = fmt::format(
      "{}", fmt::join(disposition.value("sources", std::vector<std::string>()), ", then "));
  return action == "fetch" ? "mirrored: fetched from " + sources
                           : "served from the store after a check with " + sources;
}

void print_explanation(const Json& explanation) {
  print_row("url", text_of(explanation, "url"));
  const Json& mapping = explanation.at("mapping");
  const Json& rule = explanation.at("rule");
  if (!mapping.is_null()) {
    print_row("mapping",
              mapping.at("origin") == "file" ? "from the map file" : "added over the API");
    print_row(mapping.value("pinned", false) ? "pinned to" : "learned hash",
              text_of(mapping, "sha256"));
    print_row("commit", text_of(mapping, "commit"));
    print_row(
        "sources",
        fmt::format("{}", fmt::join(mapping.value("sources", std::vector<std::string>()), ", ")));
    print_row("path", text_of(mapping, "path"));
    print_row("note", text_of(mapping, "note"));
  } else if (!rule.is_null()) {
    print_row("rule " + text_of(rule, "number"),
              text_of(rule, "action") + " " + text_of(rule, "match"));
    print_row("ttl", text_of(rule, "ttl"));
    print_row("note", text_of(rule, "note"));
  } else {
    print_row("unmapped", "no mapping or rule applies");
  }
  print_row("by proxy", disposition_text(explanation.at("by_proxy")));
  print_row("by mirror URL", disposition_text(explanation.at("by_mirror_url")));
}

Result<Exit> explain(const Arguments& arguments) {
  const Result<MapEditor> editor = MapEditor::open(arguments);
  if (!editor) return editor.error();
  const Result<std::string> text =
      editor->has_file() ? read_text_file(editor->file(), max_map_size) : std::string("null");
  const Result<Json> map = text ? parse_json(*text) : text.error();
  if (!map) return map.error();
  const Result<Json> explanation =
      editor->admin().call(map->is_null() ? "GET" : "POST",
                           "/explanation?" + query_parameter("url", arguments.one("URL")), *map);
  if (!explanation) return explanation.error();
  if (arguments.wants_json()) {
    print_json(*explanation);
  } else {
    print_explanation(*explanation);
  }
  return Exit::success;
}

}  // namespace

Command status_command() {
  return {.name = "status",
          .summary = "Show what the mirror holds, and what it has done since it started",
          .example = "modelmirror status --server http://mirror.example:8080",
          .scope = Scope::client,
          .run = status};
}

Command explain_command() {
  return {.name = "explain",
          .summary = "Say which mapping or rule applies to a URL, and what would happen",
          .example = "modelmirror explain https://example.com/a.onnx --map url_map.json",
          .scope = Scope::client,
          .parameters = {{"URL", "", "The URL", true}, map_parameter},
          .run = explain};
}

}  // namespace mm::cli
