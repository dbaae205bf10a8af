#pragma once

#include "cli/map_editor.h"
#include "server/policy/dependents.h"

namespace mm::cli {

// What the commands do with the recorded replies of a map file.

// The replies to requests for these URLs, and the refs of repositories at them. With no URL, all of
// them.
Replies replies_for(const UrlMap& map, const std::vector<std::string>& urls);
// Those of the URLs that are mapped, or have no reply. Empty if every URL is only that of a reply.
std::optional<std::vector<std::string>> urls_of_files(const UrlMap& map,
                                                      std::vector<std::string> urls);

// A finding in the form of POST /drift's.
Json reply_drift(const MapEditor& editor, const RecordedReply& reply);

// Tells the user if accepting has removed these pins, and only the job can make the new ones.
void note_dropped_objects(const std::vector<Url>& removed);

// Replaces the replies with what upstream gives now, and returns the new ones.
Result<Replies> accept_replies(const MapEditor& editor, const Replies& replies);

// The text of `map` without the pins that only these replies lead to.
Result<std::string> without_dependents(std::string_view text, const UrlMap& map,
                                       const Replies& replies);

Mappings mappings_of(const UrlMap& map);

// Deletes the bodies that the map no longer needs.
Result<void> tidy_reply_folder(const fs::path& map_file);

}  // namespace mm::cli
