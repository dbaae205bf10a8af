#include <fmt/format.h>

#include "cli/admin_client.h"
#include "cli/commands/commands.h"

namespace mm::cli {
namespace {

void print_report(const Json& report, bool repairs) {
  const Json& items = report.at("items");
  for (const Json& item : items) {
    const std::string outcome = repairs ? ", " + item.value("outcome", "") : "";
    print_line(
        fmt::format("{}  {}{}", item.value("sha256", ""), item.value("damage", ""), outcome));
    for (const Json& url : item.at("urls")) print_line("  " + url.get<std::string>());
    if (const std::string detail = item.value("detail", ""); !detail.empty()) {
      print_line("  " + detail);
    }
  }
  print_line(fmt::format("Checked {} file(s), {}: {}", report.at("files").get<std::uint64_t>(),
                         format_size(report.at("bytes").get<std::uint64_t>()),
                         items.empty() ? "all sound" : fmt::format("{} damaged", items.size())));
  if (!repairs && !items.empty()) print_note("to fetch them again: modelmirror verify --repair");
}

Result<Exit> verify(const Arguments& arguments) {
  const bool repairs = arguments.has("--repair");
  const Result<AdminClient> admin = connect_to_existing(arguments);
  if (!admin) return admin.error();
  const Result<Json> report = admin->call("POST", fmt::format("/verify?repair={}", repairs));
  if (!report) return report.error();
  if (arguments.wants_json()) {
    print_json(*report);
  } else {
    print_report(*report, repairs);
  }
  return report->value("sound", false) ? Exit::success : Exit::no;
}

}  // namespace

Command verify_command() {
  return {.name = "verify",
          .summary = "Hash every stored file, and list those that are damaged or missing",
          .example = "modelmirror verify --repair",
          .scope = Scope::client,
          .parameters = {{"--repair", "", "Set damaged files aside and fetch them again"}},
          .run = verify};
}

}  // namespace mm::cli
