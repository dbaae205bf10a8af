#pragma once

#include <string_view>
#include <vector>

#include "common/result.h"
#include "config/url_map.h"

namespace mm {

// The built-in rule list of that name: "models", "git" or "packages".
Result<std::vector<Rule>> preset_rules(std::string_view name);

// Rules that mirror git and Git LFS on the hosts that match this pattern.
std::vector<Rule> git_rules(std::string_view origin);

}  // namespace mm
