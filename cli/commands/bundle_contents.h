#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "cli/map_editor.h"

namespace mm::cli {

// Something that the mirror stores, or that jobs have used, and that a bundle lacks.
struct Omission {
  std::string url;
  std::uint64_t size = 0;  // 0 if it is not known.
  std::string reason;
};

struct BundleContents {
  std::vector<Mapping> mappings;
  Replies replies;
  std::map<Sha256, std::uint64_t> sizes;
  std::uint64_t bytes = 0;
  Json records = Json::object();    // Of the snapshots, by commit.
  std::vector<Omission> omissions;  // The largest first.
};

// Has the mirror store all that goes into a bundle. A mapping that cannot go in is an error, since
// the bundle would fail where nothing can be fetched. With `traffic`, a query that selects recorded
// requests, the files of those go in too as far as they can.
Result<BundleContents> gather_bundle(const MapEditor& editor,
                                     const std::optional<std::string>& traffic, unsigned threads);

}  // namespace mm::cli
