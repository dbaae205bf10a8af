#include "server/formats/diff.h"

#include <fmt/format.h>

#include "cli/commands/commands.h"
#include "cli/model_opener.h"

namespace mm::cli {
namespace {

Result<Json> diff_on_mirror(const Arguments& arguments, const Sha256& before, const Sha256& after) {
  const Result<AdminClient> admin = AdminClient::connect(arguments);
  if (!admin) return admin.error();
  return admin->call("GET",
                     fmt::format("/blobs/{}/diff?to={}&thorough=true", before.hex(), after.hex()));
}

Result<formats::Report> report_on(ModelOpener& opener, const std::string& argument, bool values) {
  const Result<Model> model = opener.open(argument);
  if (!model) return model.error();
  return model->inspect({.thorough = values, .digests = values});
}

Result<Json> compare(const Arguments& arguments) {
  const bool values = !arguments.has("--no-values");
  const std::optional<Sha256> old_hash = stored_hash(arguments.one("A"));
  const std::optional<Sha256> new_hash = stored_hash(arguments.one("B"));
  if (old_hash && new_hash && values) return diff_on_mirror(arguments, *old_hash, *new_hash);

  ModelOpener opener(arguments, values ? ModelOpener::Need::weights : ModelOpener::Need::structure);
  const Result<formats::Report> before = report_on(opener, arguments.one("A"), values);
  if (!before) return before.error();
  const Result<formats::Report> after = report_on(opener, arguments.one("B"), values);
  if (!after) return after.error();
  return to_json(formats::diff(*before, *after));
}

Result<Exit> diff_models(const Arguments& arguments) {
  const Result<Json> found = compare(arguments);
  if (!found) return found.error();
  if (arguments.wants_json()) {
    print_json(*found);
  } else {
    const auto changes = found->value("changes", std::vector<std::string>());
    for (const std::string& change : changes) print_line(change);
    if (changes.empty()) print_line("no differences found");
  }
  return found->value("interface_differs", false) ? Exit::no : Exit::success;
}

}  // namespace

Command diff_command() {
  return {
      .name = "diff",
      .summary = "Tell what changed between two models, first what breaks their callers",
      .example = "modelmirror diff old.onnx https://example.com/new.onnx",
      .scope = Scope::client,
      .parameters = {{"A", "", "The old one: a file, a URL, or the SHA-256 of a stored file", true},
                     {"B", "", "The new one", true},
                     {"--no-values", "", "Do not read the weights to compare their values"},
                     {"--direct", "", "Read a URL from its host, not through a mirror"}},
      .run = diff_models};
}

}  // namespace mm::cli
