#include <fmt/format.h>

#include <cstdio>

#include "cli/commands/commands.h"
#include "cli/model_opener.h"
#include "server/formats/report_view.h"

namespace mm::cli {
namespace {

// The mirror looks at its own blob, so no weights have to travel.
Result<Exit> inspect_on_mirror(const Arguments& arguments, const Sha256& sha256) {
  const Result<AdminClient> admin = AdminClient::connect(arguments);
  if (!admin) return admin.error();
  const Result<Json> report =
      admin->call("GET", fmt::format("/blobs/{}/inspect?thorough={}&lines={}", sha256.hex(),
                                     arguments.has("--thorough"), !arguments.wants_json()));
  if (!report) return report.error();
  if (arguments.wants_json()) print_json(*report);
  for (const std::string& line : report->value("lines", std::vector<std::string>()))
    print_line(line);
  return report->value("verdict", "") == "invalid" ? Exit::no : Exit::success;
}

Result<formats::Report> report_on(const Arguments& arguments) {
  const bool thorough = arguments.has("--thorough");
  ModelOpener opener(arguments,
                     thorough ? ModelOpener::Need::weights : ModelOpener::Need::structure);
  const Result<Model> model = opener.open(arguments.one("FILE"));
  if (model) return model->inspect({.thorough = thorough, .pickles = true});
  if (model.error().code != Errc::wrong_content) return model.error();
  return formats::Report{.problems = {{formats::Fault::broken, model.error().message()}}};
}

Result<Exit> inspect(const Arguments& arguments) {
  if (const std::optional<Sha256> sha256 = stored_hash(arguments.one("FILE"))) {
    return inspect_on_mirror(arguments, *sha256);
  }
  const Result<formats::Report> report = report_on(arguments);
  if (!report) return report.error();
  if (arguments.wants_json()) {
    write_json(*report, [](std::string_view piece) {
      std::ignore = std::fwrite(piece.data(), 1, piece.size(), stdout);
    });
  } else {
    write_lines(*report, print_line);
  }
  return report->verdict() == formats::Verdict::invalid ? Exit::no : Exit::success;
}

}  // namespace

Command inspect_command() {
  return {.name = "inspect",
          .summary = "Tell what is in a model, and whether it and its companions are whole",
          .example = "modelmirror inspect resnet.xml",
          .scope = Scope::client,
          .parameters = {{"FILE", "", "A file, a URL, or the SHA-256 of a stored file", true},
                         {"--thorough", "", "Check everything, however long it takes"},
                         {"--direct", "", "Read a URL from its host, not through a mirror"}},
          .run = inspect};
}

}  // namespace mm::cli
