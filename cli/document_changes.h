#pragma once

#include <string>
#include <vector>

#include "cli/output.h"
#include "config/recorded_reply.h"

// What differs between two documents, in a line for each difference.
namespace mm::cli {

// By the path of each value.
std::vector<std::string> changes_in_json(const Json& before, const Json& after);

// The lines or items that only one of them has, after "-" or "+".
std::vector<std::string> changes_in_lines(const std::vector<std::string>& before,
                                          const std::vector<std::string>& after);

// The bodies are compared if they are in memory.
std::vector<std::string> changes_in_reply(const RecordedReply& before, const RecordedReply& after);

}  // namespace mm::cli
