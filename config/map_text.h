#pragma once

#include <nlohmann/json.hpp>

#include "config/url_map.h"

// Writing URL maps. One mapping or rule takes one line, so that diffs are easy to review.
namespace mm {

// A member of "mappings". The value uses {BASE}, and leaves out a path that goes without saying.
std::string key_of(const Mapping& mapping);
nlohmann::json value_of(const Mapping& mapping, std::string_view base);
nlohmann::json json_of(const Rule& rule);

// On one line, with fields in the order of the manual.
std::string inline_text(const nlohmann::json& value);
// A map of the full form.
std::string map_text(const nlohmann::json& document);

// These change a map's text and leave the rest of it, comments included, as it is. Empty text
// stands for a new map. They fail rather than give a map that cannot be read.
Result<std::string> with_mappings(std::string_view text, std::span<const Mapping> mappings);
// Ignores URLs that the map lacks.
Result<std::string> without_mappings(std::string_view text, std::span<const Url> urls);
// Appends the rules whose pattern the map lacks.
Result<std::string> with_rules(std::string_view text, std::span<const Rule> rules);
// A map that has a policy keeps its own.
Result<std::string> with_policy(std::string_view text, const ModelPolicy& policy);

// Replaces any replies of the same names.
Result<std::string> with_replies(std::string_view text, const Replies& replies);
Result<std::string> without_replies(std::string_view text, const Replies& replies);

}  // namespace mm
