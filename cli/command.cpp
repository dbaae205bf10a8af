#include "cli/command.h"

namespace mm::cli {

Exit exit_for(const Error& error) {
  switch (error.code) {
    case Errc::invalid:
    case Errc::too_large:
    case Errc::url_too_long: return Exit::bad_input;
    case Errc::not_mapped:
    case Errc::denied:
    case Errc::not_found:
    case Errc::conflict:
    case Errc::unprocessable:
    case Errc::upstream_refused:
    case Errc::wrong_bytes:
    case Errc::wrong_content: return Exit::no;
    default: return Exit::failure;
  }
}

std::string Arguments::one(std::string_view name) const {
  const std::vector<std::string> given = all(name);
  return given.empty() ? "" : given.back();
}

std::vector<std::string> Arguments::all(std::string_view name) const {
  const auto found = values.find(name);
  return found == values.end() ? std::vector<std::string>() : found->second;
}

Result<Settings> Arguments::load_settings() const {
  return mm::load_settings(settings, options_from_environment());
}

std::vector<Parameter> parameters_of(const Command& command) {
  std::vector<Parameter> parameters = command.parameters;
  if (command.scope == Scope::client) {
    parameters.push_back({"--server", "URL",
                          "The mirror to use (default: MODELMIRROR_SERVER, or else the data "
                          "folder, with the settings of serve)"});
  }
  parameters.push_back({"--json", "", "Print the result as JSON"});
  return parameters;
}

}  // namespace mm::cli
