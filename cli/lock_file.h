#pragma once

#include <optional>

#include "cli/admin_client.h"
#include "cli/output.h"
#include "common/file.h"
#include "common/result.h"
#include "config/url_map.h"

// A lock is a map that recording only ever adds to.
namespace mm::cli {

// Nothing if the file is absent or empty. An error if it could not be added to later.
Result<std::optional<UrlMap>> load_lock(const fs::path& file);

// The mappings and rules of both. An error if they pin one name differently.
Result<UrlMap> with_lock(UrlMap map, const UrlMap& lock);

// Adds a note to an answer to POST /locks for each file with a pickle that is out of the ordinary.
void note_unusual_pickles(const AdminClient& admin, Json& answer);

// Prints the notes of an answer to POST /locks, and returns its map.
Json map_of_recording(Json answer);

// Adds what is new in a recorded map to the file, and says what the file then has.
Result<void> add_to_lock(const fs::path& file, const Json& recorded, Replies replies = {});

}  // namespace mm::cli
