#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "cli/command.h"
#include "cli/output.h"

// What the commands that answer an operator's questions have in common.
namespace mm::cli {

constexpr Parameter since_parameter{"--since", "DURATION",
                                    "Count only requests as recent as this, such as 30d"};

// The known name of an item of the admin API, from its "label" or else its "url".
std::string name_in(const Json& item);
std::string size_text(const Json& item, std::string_view field);
std::string job_text(const std::string& job);
// "a, b, c and 4 more"
std::string some_of(const std::vector<std::string>& names);
// "1 file", "2 files"
std::string counted(std::size_t count, std::string_view noun);

}  // namespace mm::cli
