#pragma once

#include <set>
#include "cli/map_editor.h"

namespace mm::cli {

// A file that belongs beside another, such as a model's weights.
struct Companion {
  std::string name;  // Relative to the other.
  Url url;
  bool is_required = true;
};

// The companions that a pinned mapping's stored file names.
Result<std::vector<Companion>> companions_of(const MapEditor& editor, const Mapping& mapping);

// Fetches the companions of pinned mappings, and theirs in turn, and returns pinned mappings for
// those that the map lacks. Each comes from beside its file's sources, or from `local_folder`.
// The mirror is not asked about the URLs that are known to be `mapped`.
Result<std::vector<Mapping>> fetch_companions(const MapEditor& editor,
                                              const std::vector<Mapping>& mappings,
                                              const std::optional<fs::path>& local_folder = {},
                                              const std::set<std::string>& mapped = {});

}  // namespace mm::cli
