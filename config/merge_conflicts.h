#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "common/result.h"

namespace mm {

// The versions of a file that git has left conflict markers in. Each has a blank line for every
// line that it lacks, so an error in one of them names the file's own line.
struct ConflictSides {
  std::string ours;
  std::string theirs;
  std::optional<std::string> base;  // Only if every conflict shows it, as the diff3 style does.
};

// Lines end in "\n". Without markers, both sides are the text itself.
Result<ConflictSides> sides_of(std::string_view text);

// The line that stands for one that a side lacks. JSON takes it for blank.
constexpr std::string_view absent_line = "\r\n";

}  // namespace mm
