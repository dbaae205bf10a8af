#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "common/result.h"

namespace mm {

struct MergedMap {
  std::string text;
  std::vector<std::string> notes;  // What the reader should know of how it was merged.
};

// Joins the two sides of a map's conflict markers, if it has any, adds missing commas, and sorts
// its mappings and replies. Comments move with their lines.
//
// A side's change wins only if the markers show that the other side has left that entry alone.
// Any other disagreement is Errc::conflict.
Result<MergedMap> merge_map(std::string_view text);

}  // namespace mm
