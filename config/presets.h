#pragma once

#include <string_view>
#include <vector>

#include "common/result.h"
#include "config/url_map.h"

namespace mm {

// The built-in rule list of that name: "models", "git" or "packages".
Result<std::vector<Rule>> preset_rules(std::string_view name);

// The rules of "packages" for the registries that a lock does not cover.
std::vector<Rule> unlockable_registries();

}  // namespace mm
