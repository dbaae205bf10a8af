#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "server/policy/routing.h"

// What people type into a search box, or paste from a job's log.
namespace mm::api {

// Turns mirror URLs and known names into pieces of the keys that they stand for.
std::string words_in_keys(std::string_view search, const EffectiveMap& map);

// Whether the text has each of the words, in any case.
bool has_all_words(std::string_view text, std::string_view words);

}  // namespace mm::api
