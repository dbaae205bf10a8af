#include <fmt/format.h>
#include <fmt/ranges.h>

#include "common/version.h"
#include "packaging/reference/reference.h"

namespace mm::reference {
namespace {

constexpr std::string_view frame = R"(.TH MODELMIRROR 1 "" "modelmirror {version}" "User Commands"
.nh
.ad l
.SH NAME
modelmirror \- caching HTTP proxy and artifact mirror for model downloads
.SH SYNOPSIS
.B modelmirror
.I command
.RI [ flags ]
.br
.B modelmirror \-\-help
|
.B \-\-version
.SH DESCRIPTION
modelmirror keeps CI green when model links die, change or break off.
A job gets the right bytes or a visible failure, and its code does not change.
.SH COMMANDS
{commands}.SH SETTINGS
Each comes from the first of these to have it: its flag, its variable, or the key of the same name
in the file of
.BR \-\-config .
Commands that work on a data folder take them too.
{settings}.SH EXIT STATUS
0 when done; 1 when the answer is no; 2 for bad input; 3 when it could not be done.
.B run
exits with the status of its command.
.SH FILES
.TP
.I ~/.local/share/modelmirror
The default data folder.
.TP
.IR /etc/modelmirror ", " /var/lib/modelmirror
The settings and the data folder of the Debian package's service.
.SH SEE ALSO
The manual, which starts at
.I share/doc/modelmirror/README.md
under the prefix of this installation.
)";

std::string roff(std::string_view text) {
  // A line that starts with a dot or a quote would be a request.
  std::string escaped = "\\&";
  for (const char c : text) {
    switch (c) {
      case '\\': escaped += "\\e"; break;
      case '-': escaped += "\\-"; break;
      case '\'': escaped += "\\(aq"; break;
      case '~': escaped += "\\(ti"; break;
      default: escaped += c;
    }
  }
  return escaped;
}

std::string item(std::string_view name, std::string_view value_name, std::string_view help) {
  return fmt::format(".TP\n\\fB{}\\fR \\fI{}\\fR\n{}\n", roff(name), roff(value_name), roff(help));
}

std::string section_of(const cli::Command& command) {
  std::string usage(command.name);
  std::string items;
  for (const cli::Parameter& parameter : command.parameters) {
    if (!is_positional(parameter)) continue;
    const std::string word = fmt::format("{}{}", parameter.name, parameter.repeatable ? "..." : "");
    usage += parameter.required ? fmt::format(" {}", word) : fmt::format(" [{}]", word);
    items += item(parameter.name, "", parameter.help);
  }
  for (const Flag& flag : own_flags(command)) {
    items += item(fmt::format("{}", fmt::join(flag.spellings, ", ")), flag.value_name, flag.help);
  }
  return fmt::format(".SS \"{}\"\n{}.\n{}.PP\nExample: \\fB{}\\fR\n", roff(usage),
                     roff(command.summary), items, roff(command.example));
}

std::string item_of(const Option& option) {
  if (!option.is_flag) return item(variable_name(option), "", option.help);
  const std::string help =
      fmt::format("{}. {}Variable: {}.", option.help, option.repeatable ? "May be repeated. " : "",
                  variable_name(option));
  return item(fmt::format("--{}", option.name), option.value_name, help);
}

}  // namespace

std::string man_page() {
  std::string commands;
  for (const cli::Command& command : cli::all_commands()) commands += section_of(command);
  std::string settings;
  for (const Option& option : options()) settings += item_of(option);
  return fmt::format(frame, fmt::arg("version", version()), fmt::arg("commands", commands),
                     fmt::arg("settings", settings));
}

}  // namespace mm::reference
