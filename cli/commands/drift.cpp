// The `drift` and `history` commands.

#include "server/store/drift.h"

#include <fmt/format.h>

#include <set>

#include <ranges>
#include "cli/batch.h"
#include "cli/commands/commands.h"
#include "cli/drift_changes.h"
#include "cli/map_editor.h"
#include "cli/map_file.h"
#include "cli/replies.h"
#include "common/encoding.h"
#include "common/event_loop.h"
#include "config/map_text.h"
#include "config/snapshot.h"
#include "server/policy/map_review.h"
#include "server/policy/stable_links.h"
#include "server/upstream/reply_drift.h"

namespace mm::cli {
namespace {

bool is_dead(const Json& finding) {
  return drift::Finding{.state = text_of(finding, "state")}.is_dead();
}

Exit exit_for_finding(const Json& finding) {
  const std::string state = text_of(finding, "state");
  if (state == drift::unchanged || finding.value("acknowledged", false)) return Exit::success;
  return state == drift::unreachable || state == "failed" ? Exit::failure : Exit::no;
}

// The mirror cannot fetch a stable link by itself.
Result<Json> check_link(const MapEditor& editor, const Item& item) {
  const Result<Url> link = editor.renew(item.mapping.url);
  const Result<Stored> current = link ? editor.sample(*link, std::nullopt) : link.error();
  if (!current) return current.error();
  return Json{{"url", item.name()},
              {"state", current->sha256 == item.mapping.sha256 ? drift::unchanged : "changed"}};
}

Result<Json> check(const Arguments& arguments, const MapEditor& editor, const Item& item) {
  if (is_stable_link(item.mapping.url)) return check_link(editor, item);
  const bool is_marked = item.mapping.note.find(dead_link_mark) != std::string::npos;
  std::string route = fmt::format("/drift?full={}", arguments.has("--full"));
  if (is_marked || arguments.has("--acknowledge")) route += "&acknowledge=true";
  return editor.admin().call("POST", route, item.subject());
}

std::vector<Json> check_replies(const MapEditor& editor, const Replies& replies, unsigned threads) {
  std::vector<const RecordedReply*> all;
  for (const auto& [name, reply] : replies) all.push_back(&reply);
  std::vector<Json> findings(all.size());
  in_parallel(editor.admin(), all.size(), threads,
              [&](std::size_t at) { findings[at] = reply_drift(editor, *all[at]); });
  return findings;
}

// After all the checks, so that a new model is read with its new weights.
void add_diffs(const MapEditor& editor, const std::vector<Item>& items, unsigned threads,
               std::vector<Result<Json>>& findings) {
  in_parallel(editor.admin(), items.size(), threads, [&](std::size_t at) {
    if (!findings[at]) return;
    Json& finding = *findings[at];
    finding["diff"] =
        editor.diff(items[at], text_of(finding, "sha256"), text_of(finding, "upstream_sha256"));
  });
}

// In the map, an acknowledgement holds for every mirror that uses the file.
Result<void> mark_dead_links(const MapEditor& editor, const std::vector<Item>& items,
                             const Json& findings) {
  std::vector<Mapping> marked;
  for (std::size_t at = 0; at < items.size(); ++at) {
    const std::string& note = items[at].mapping.note;
    if (!is_dead(findings[at]) || note.find(dead_link_mark) != std::string::npos) continue;
    marked.push_back(items[at].mapping);
    marked.back().note = trim(fmt::format("{} {}", dead_link_mark, note));
  }
  return edit_file(editor.file(),
                   [&](std::string_view text) { return with_mappings(text, marked); });
}

void print_findings(const Json& findings, const MapEditor& editor, bool accepts) {
  std::map<std::string, int> counts;
  for (const Json& finding : findings) {
    const std::string state = text_of(finding, "state");
    ++counts[state];
    print_line(fmt::format("{:<11} {}{}", state, text_of(finding, "url"),
                           finding.value("acknowledged", false) ? " (acknowledged)" : ""));
    if (const std::string detail = text_of(finding, "detail"); !detail.empty()) {
      print_line(fmt::format("{:<11} {}", "", detail));
    }
    print_diff(finding.value("diff", Json()), 12);
    print_changed_files(finding, 12);
  }
  if (counts.contains("changed") && !accepts) {
    print_note("jobs keep getting the pinned bytes until you run: modelmirror accept URL" +
               (editor.has_file() ? " --map " + shell_word(editor.file().string()) : ""));
  }
}

Result<void> report_findings(const Arguments& arguments, const MapEditor& editor,
                             const std::vector<Item>& items, const Json& findings,
                             unsigned threads) {
  if (findings.empty()) print_note("there are no mappings; name a map with --map");
  if (arguments.wants_json()) {
    print_json({{"items", findings}});
  } else if (arguments.has(markdown_parameter.name)) {
    return write_result(arguments,
                        markdown_of(changes_of_findings(editor, items, findings, threads)));
  } else {
    print_findings(findings, editor, arguments.has("--accept"));
  }
  return {};
}

// An error in place of a reply is a dead link, and no new version.
bool has_become_an_error(const MapEditor& editor, const Json& finding) {
  const auto reply = editor.map().replies.find(text_of(finding, "reply"));
  if (reply == editor.map().replies.end() || reply->second.status >= 400) return false;
  const Result<RecordedReply> current = run_here(current_reply(editor.upstream(), reply->second));
  return !current || current->status >= 400;
}

struct DriftCheck {
  Exit exit = Exit::success;         // Of the findings that are not in `changed`.
  std::vector<std::string> changed;  // As `accept` takes them.
};

Result<DriftCheck> check_all(const Arguments& arguments) {
  const Result<unsigned> threads = parallelism(arguments);
  const Result<MapEditor> editor = threads ? MapEditor::open(arguments) : threads.error();
  if (!editor) return editor.error();
  const auto urls = urls_of_files(editor->map(), arguments.all("URL"));
  const Result<std::vector<Item>> items = urls ? editor->items(*urls) : std::vector<Item>();
  if (!items) return items.error();
  std::vector<Result<Json>> results(items->size());
  in_parallel(editor->admin(), items->size(), *threads,
              [&](std::size_t at) { results[at] = check(arguments, *editor, (*items)[at]); });
  add_diffs(*editor, *items, *threads, results);

  DriftCheck checked;
  const auto count = [&](const Json& finding, const std::string& name) {
    if (text_of(finding, "state") == drift::changed &&
        !(arguments.has("--accept") && has_become_an_error(*editor, finding))) {
      checked.changed.push_back(name);
    } else {
      checked.exit = worse(checked.exit, exit_for_finding(finding));
    }
  };
  Json findings = Json::array();
  for (std::size_t at = 0; at < results.size(); ++at) {
    const Result<Json>& result = results[at];
    findings.push_back(result ? *result
                              : Json{{"url", (*items)[at].name()},
                                     {"state", "failed"},
                                     {"detail", result.error().message()}});
    count(findings.back(), name_of((*items)[at].mapping));
  }
  if (arguments.has("--acknowledge") && editor->has_file())
    MM_TRY(mark_dead_links(*editor, *items, findings));
  for (const Json& finding :
       check_replies(*editor, replies_for(editor->map(), arguments.all("URL")), *threads)) {
    findings.push_back(finding);
    count(finding, text_of(finding, "url"));
  }
  MM_TRY(report_findings(arguments, *editor, *items, findings, *threads));
  return checked;
}

// An earlier acceptance may have dropped the entry, as a new index drops its packages.
Result<Exit> accept_if_mapped(Arguments arguments, const std::string& name) {
  arguments.values["URL"] = {name};
  const Result<UrlMap> map = load_url_map(arguments.one(map_parameter.name));
  const Result<Url> url = map ? url_named(name) : map.error();
  if (!url) return url.error();
  if (map->mappings.find(url->str()) == nullptr && replies_for(*map, {name}).empty())
    return Exit::success;
  return accept_command().run(arguments);
}

Result<Exit> check_drift(const Arguments& arguments) {
  const bool accepts = arguments.has("--accept");
  if (accepts && (!arguments.has(map_parameter.name) || arguments.wants_json() ||
                  arguments.has(markdown_parameter.name))) {
    return invalid("--accept needs --map, and cannot go with --json or --markdown",
                   "to describe what it has done, run: modelmirror map diff OLD NEW");
  }
  const Result<DriftCheck> checked = check_all(arguments);
  if (!checked) return checked.error();
  if (!accepts) return checked->changed.empty() ? checked->exit : Exit::no;
  Exit exit = checked->exit;
  std::set<std::string> done;
  // Replies come last among the findings, and go first here: they may drop the pins of files.
  for (const std::string& name : std::views::reverse(checked->changed)) {
    if (!done.insert(name).second) continue;
    const Result<Exit> accepted = accept_if_mapped(arguments, name);
    if (!accepted)
      print_note(fmt::format("error: {}: {}", quoted_url(name), accepted.error().message()));
    exit = worse(exit, accepted ? *accepted : exit_for(accepted.error()));
  }
  return exit;
}

Result<Exit> history(const Arguments& arguments) {
  const Result<MapEditor> editor = MapEditor::open(arguments);
  const Result<Url> url = editor ? editor->url_of(arguments.one("URL")) : editor.error();
  if (!url) return url.error();
  const std::string query = query_parameter("url", url->str());
  Result<Json> versions = editor->admin().list("/artifacts?" + query);
  const Result<Json> events = versions ? editor->admin().list("/events?" + query) : versions;
  if (!events) return events.error();
  if (versions->empty() && events->empty()) {
    return Error{Errc::not_found, "the mirror knows nothing of " + shown(*url), "check the URL"};
  }
  if (const Mapping* own = editor->map().mappings.find(url->str()); own != nullptr && own->sha256) {
    for (Json& version : *versions) version["current"] = version["sha256"] == own->sha256->hex();
  }
  if (arguments.wants_json()) {
    print_json({{"url", shown(*url)}, {"items", *versions}, {"events", *events}});
    return Exit::success;
  }
  for (const Json& version : *versions) {
    print_line(fmt::format("{}  {}  {:>10}{}", text_of(version, "fetched_at"),
                           text_of(version, "sha256"),
                           format_size(version.value("size", std::uint64_t{0})),
                           version.value("current", false) ? "  current" : ""));
  }
  if (!events->empty()) print_line("");
  for (const Json& event : *events) {
    print_line(trim(fmt::format("{}  {}  {}", text_of(event, "time"), text_of(event, "kind"),
                                text_of(event, "detail"))));
  }
  return Exit::success;
}

}  // namespace

Command drift_command() {
  return {.name = "drift",
          .summary = "Compare mappings with their own URLs: unchanged, changed or gone",
          .example = "modelmirror drift --map url_map.json",
          .scope = Scope::client,
          .parameters = {{"URL", "", "Only these mappings", false, true},
                         {"--acknowledge", "",
                          "Note the links that are dead as known, so that they fail no more"},
                         {"--full", "",
                          "Download each file, even if upstream says that it has not changed"},
                         {"--accept", "", "Then accept whatever has changed, in the file of --map"},
                         markdown_parameter,
                         map_parameter,
                         parallel_parameter},
          .run = check_drift};
}

Command history_command() {
  return {.name = "history",
          .summary = "List the versions that a URL has had, and what happened to it",
          .example = "modelmirror history https://example.com/a.onnx",
          .scope = Scope::client,
          .parameters = {{"URL", "", "The URL", true}, map_parameter},
          .run = history};
}

}  // namespace mm::cli
