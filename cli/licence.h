#pragma once

#include <string>
#include <vector>

#include "cli/map_editor.h"
#include "server/protocols/resource.h"

// The licence that a model states. No model is downloaded for this.
namespace mm::cli {

// From the Hub's description of a commit, which is asked for unless it is stored.
Result<std::vector<std::string>> licences_of_commit(const MapEditor& editor,
                                                    const Resource& commit);

// What the Hub says of a snapshot or of one of its files, or else what the stored file says.
// Several are joined by commas. Empty if unknown.
std::string licence_of(const MapEditor& editor, const Mapping& mapping);

}  // namespace mm::cli
