#pragma once

#include "cli/map_editor.h"
#include "server/formats/findings.h"

namespace mm::cli {

// What the mirror finds in a stored file that has this URL.
Result<formats::Findings> findings_of(const AdminClient& admin, const Url& url,
                                      const Sha256& sha256, bool thorough);

// A pinned mapping for each stored file of a snapshot that its "include" selects.
Result<std::vector<Mapping>> stored_files_of(const AdminClient& admin, const Mapping& snapshot);

// Fails if the map file's policy refuses this pinned and stored mapping, or a file of its snapshot.
Result<void> check_against_policy(const MapEditor& editor, const Mapping& mapping);

}  // namespace mm::cli
