#pragma once

#include <functional>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "common/result.h"
#include "config/settings.h"

namespace mm {

// One setting, as a flag, as a MODELMIRROR_* variable and as a key of the config file.
struct Option {
  std::string_view name;        // Without the leading dashes: "data-dir".
  std::string_view value_name;  // Empty for a switch. FILE and DIR are paths.
  std::string_view help;
  bool repeatable = false;
  bool is_flag = true;  // False if the command line does not offer it.

  // Called once for each value. Null for "config", which says where other values are.
  Result<void> (*set)(Settings& settings, std::string_view value) = nullptr;
};

std::span<const Option> options();

// "MODELMIRROR_DATA_DIR"
std::string variable_name(const Option& option);

// Values by option name. A switch is given as "true".
using GivenOptions = std::map<std::string, std::vector<std::string>, std::less<>>;

// An empty variable counts as unset. Commas separate the values of a repeatable option.
GivenOptions options_from_environment();

// Each option comes whole from the first of these to have it: flags, environment, config file.
Result<Settings> load_settings(const GivenOptions& flags, const GivenOptions& environment);

}  // namespace mm
