// The `ban` and `unban` commands.

#include <fmt/format.h>

#include <string>
#include <vector>

#include "cli/commands/commands.h"
#include "cli/map_editor.h"
#include "cli/reports.h"

namespace mm::cli {
namespace {

std::string some_names_in(const Json& items) {
  std::vector<std::string> names;
  for (const Json& item : items) names.push_back(name_in(item));
  return some_of(names);
}

void print_banned_file(const Json& file) {
  std::string_view fate = file.at("removed") == true ? "removed" : "stays";
  if (file.at("refused_by_hash") == true) fate = "refused";
  print_line(fmt::format("{:<8} {} {:>10}  {}", fate, text_of(file, "sha256"),
                         size_text(file, "size"), some_names_in(file.at("urls"))));
  for (const Json& other : file.at("other_urls"))
    print_line(fmt::format("{:<8} it is also the file of {}", "", name_in(other)));
}

void print_ban_plan(const Json& plan, bool is_dry_run) {
  for (const Json& file : plan.at("files")) print_banned_file(file);
  for (const Json& mapping : plan.at("removed_mappings"))
    print_line(fmt::format("{:<8} the mapping of {}", "removed", name_in(mapping)));
  for (const Json& mapping : plan.at("refused_mappings"))
    print_line(fmt::format("{:<8} {}, whose mapping stays", "refused", name_in(mapping)));
  if (plan.at("files").empty() && plan.at("hashes").empty())
    print_note("warning: no file of this name is known here, so check its spelling");
  print_line(fmt::format("{} {}, which frees {}", is_dry_run ? "this would ban" : "banned",
                         text_of(plan, "name"), size_text(plan, "freed")));
}

void print_bans(const Json& bans) {
  for (const Json& item : bans) {
    const std::string reason = text_of(item, "reason");
    print_line(fmt::format("{}  {}{}{}", text_of(item, "time"), text_of(item, "name"),
                           reason.empty() ? "" : "  ", reason));
    for (const Json& hash : item.at("hashes")) {
      if (hash != item.at("name")) print_line("    " + hash.get<std::string>());
    }
  }
  if (bans.empty()) print_line("nothing is banned");
}

Result<Exit> ban(const Arguments& arguments) {
  const bool is_dry_run = arguments.has("--dry-run");
  const bool lists = !arguments.has("NAME");
  if (lists && (is_dry_run || arguments.has("--reason")))
    return invalid("nothing is named to ban", "give a hash, a URL or a model");
  // A ban in a mistyped data folder would look like a success, and stop nothing.
  const Result<AdminClient> admin = connect_to_existing(arguments);
  if (!admin) return admin.error();
  const Json order = {{"name", arguments.one("NAME")}, {"reason", arguments.one("--reason")}};
  const Result<Json> answer =
      lists ? admin->call("GET", "/bans")
            : admin->call("POST", fmt::format("/bans?dry_run={}", is_dry_run), order);
  if (!answer) return answer.error();
  if (arguments.wants_json()) {
    print_json(*answer);
  } else if (lists) {
    print_bans(answer->at("items"));
  } else {
    print_ban_plan(*answer, is_dry_run);
  }
  return Exit::success;
}

Result<Exit> unban(const Arguments& arguments) {
  const Result<AdminClient> admin = connect_to_existing(arguments);
  const Result<Json> answer =
      admin ? admin->call("DELETE", "/bans?" + query_parameter("name", arguments.one("NAME")))
            : admin.error();
  if (!answer) return answer.error();
  if (arguments.wants_json()) {
    print_json(*answer);
  } else {
    print_line("lifted the ban on " + text_of(*answer, "name"));
  }
  return Exit::success;
}

}  // namespace

Command ban_command() {
  return {.name = "ban",
          .summary = "Remove a model everywhere and refuse it from now on, or list the bans",
          .example = "modelmirror ban hf://acme/tiny --reason 'licence withdrawn'",
          .scope = Scope::client,
          .parameters = {{"NAME", "", "A SHA-256, a URL, a pattern, or a model"},
                         {"--reason", "TEXT", "What a job that asks for it is told"},
                         {"--dry-run", "", "Only say what would be removed and refused"}},
          .run = ban};
}

Command unban_command() {
  return {.name = "unban",
          .summary = "Lift a ban, or take one hash out of it",
          .example = "modelmirror unban hf://acme/tiny",
          .scope = Scope::client,
          .parameters = {{"NAME", "", "A name or a hash that `ban` lists", true}},
          .run = unban};
}

}  // namespace mm::cli
