#include <fmt/format.h>

#include "cli/admin_client.h"
#include "cli/commands/commands.h"

namespace mm::cli {
namespace {

Result<Exit> add(const Arguments& arguments) {
  Json mapping = {{"url", arguments.one("URL")}};
  if (arguments.has("--sha256")) mapping["sha256"] = arguments.one("--sha256");
  if (arguments.has("--source")) mapping["sources"] = arguments.all("--source");
  if (arguments.has("--path")) mapping["path"] = arguments.one("--path");

  const Result<AdminClient> admin = AdminClient::connect(arguments);
  if (!admin) return admin.error();
  const Result<Json> added = admin->call("POST", "/mappings?wait=true", mapping);
  if (!added) return added.error();
  if (arguments.wants_json()) {
    print_json(*added);
  } else {
    print_line(fmt::format("{}  {}", added->value("sha256", ""), added->value("url", "")));
  }
  return Exit::success;
}

}  // namespace

Command add_command() {
  return {
      .name = "add",
      .summary = "Fetch a URL, and keep serving those bytes for it",
      .example = "modelmirror add https://example.com/a.onnx --source https://copy.example/a.onnx",
      .scope = Scope::client,
      .parameters = {{"URL", "", "The URL that jobs ask for", true},
                     {"--sha256", "HASH", "The hash that the file must have"},
                     {"--source", "URL", "Where to fetch it instead, tried in order", false, true},
                     {"--path", "PATH", "Its name under /files"}},
      .run = add};
}

}  // namespace mm::cli
