#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "config/mapping.h"
#include "server/protocols/resource.h"

namespace mm {

// The licences in the Hub's description of a revision: its card's, or else those among its tags.
std::vector<std::string> licences_in_description(std::string_view description);

// The revisions on the Hub that a file comes from, by its URL or its sources: as a file of a
// repository, an LFS object or a layer. The last two do not tell their commit, and give "main".
std::vector<Resource> revisions_behind(const Url& url, std::span<const Url> sources);
std::vector<Resource> revisions_behind(const Mapping& mapping);

}  // namespace mm
