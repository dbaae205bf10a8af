#include <fmt/format.h>

#include <algorithm>

#include "cli/commands/commands.h"
#include "cli/doctor/diagnosis.h"
#include "cli/doctor/examination.h"
#include "cli/output.h"
#include "common/text.h"

namespace mm::cli {
namespace {

using doctor::Finding;
using doctor::Findings;

struct Examined {
  std::string heading;
  std::string url;
  Findings findings;
};

Result<Examined> examine(const Arguments& arguments) {
  doctor::Environment environment = doctor::read_environment();
  const std::string variable = arguments.has("URL") ? "" : variable_naming_mirror(environment);
  if (!arguments.has("URL") && variable.empty()) {
    return Error{Errc::invalid, "no variable names a mirror",
                 "give its address: modelmirror doctor http://HOST:8080"};
  }
  const std::optional<doctor::Reference> named = doctor::Reference::parse(
      trim(variable.empty() ? arguments.one("URL") : environment.get(variable)));
  if (!named) {
    return Error{Errc::invalid,
                 (variable.empty() ? "the argument" : variable) + " is not an http or https URL",
                 "write it as http://HOST:8080"};
  }

  const std::string url(named->origin.origin());
  const std::string place = variable.empty() ? url : fmt::format("{}, from {}", url, variable);
  const Result<doctor::Mirror> mirror =
      doctor::examine_mirror(named->origin, tokens_for(*named, environment));
  if (!mirror && mirror.error().code == Errc::conflict) {
    return Examined{place, url, {wrong_scheme(named->origin, environment)}};
  }
  if (!mirror) {
    Error error = mirror.error();
    if (!variable.empty()) error.cause += fmt::format(" (the address is from {})", variable);
    return error;
  }
  doctor::Runner runner = examine_runner(std::move(environment), *mirror);
  for (const std::string& host : arguments.all("--host")) {
    runner.mirrored_hosts.push_back(lower(host));
  }
  return Examined{fmt::format("modelmirror {} at {}", mirror->version, place), url,
                  diagnose(*named, *mirror, runner)};
}

std::string line_of(const Finding& finding) {
  return fmt::format("{} {}", finding.is_fault ? "fault:" : "note: ", finding.text);
}

void print_findings(const Examined& examined, bool is_sound) {
  print_line(examined.heading);
  for (const Finding& finding : examined.findings) print_line(line_of(finding));
  if (is_sound) print_line("No faults found.");
  const std::vector<std::string> lines = fix_lines(examined.findings);
  if (lines.empty()) return;
  for (const char* line : {"", "To mend this shell, paste:", ""}) print_line(line);
  for (const std::string& line : lines) print_line("  " + line);
}

Json findings_json(const Examined& examined) {
  Json findings = Json::array();
  for (const Finding& finding : examined.findings) {
    findings.push_back(
        {{"kind", finding.kind}, {"fault", finding.is_fault}, {"text", finding.text}});
  }
  return {{"mirror", examined.url}, {"findings", findings}, {"fix", fix_lines(examined.findings)}};
}

Result<Exit> run_doctor(const Arguments& arguments) {
  const Result<Examined> examined = examine(arguments);
  if (!examined) {
    // So that an eval of the output fails too.
    if (arguments.has("--shell") && !arguments.wants_json()) print_line("false");
    return examined.error();
  }
  const Findings& findings = examined->findings;
  const bool is_sound = std::ranges::none_of(findings, &Finding::is_fault);
  if (arguments.wants_json()) {
    print_json(findings_json(*examined));
  } else if (arguments.has("--shell")) {
    for (const Finding& finding : findings) print_note(line_of(finding));
    for (const std::string& line : fix_lines(findings)) print_line(line);
  } else {
    print_findings(*examined, is_sound);
  }
  if (std::ranges::count(findings, "mirror", &Finding::kind) != 0) return Exit::failure;
  return is_sound ? Exit::success : Exit::no;
}

}  // namespace

Command doctor_command() {
  return {.name = "doctor",
          .summary = "Find what keeps this machine's clients from the mirror, and print the fix",
          .example = "modelmirror doctor http://mirror:8080",
          .parameters = {{"URL", "",
                          "The mirror (default: from MODELMIRROR_SERVER, HF_ENDPOINT or the proxy "
                          "variables)"},
                         {"--host", "HOST", "A host of your map, which NO_PROXY must not cover",
                          false, true},
                         {"--shell", "", "Print only the fix on standard output, for eval"}},
          .run = run_doctor};
}

}  // namespace mm::cli
