#pragma once

#include <nlohmann/json.hpp>
#include <string_view>

#include "cli/command.h"

// Results go to standard output, and everything else to standard error.
namespace mm::cli {

using Json = nlohmann::json;

// Control characters are escaped, since the text may come from upstream or from a file.
void print_line(std::string_view text);
void print_note(std::string_view text);
void print_json(const Json& value);
void print_error(const Arguments& arguments, const Error& error);

}  // namespace mm::cli
