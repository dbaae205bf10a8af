#pragma once

#include <nlohmann/json_fwd.hpp>

#include "config/url_map.h"

// Telling the files that a job downloads from the pages, indexes and APIs that it reads.
namespace mm {

// Whether the path ends like a model, a set of weights or a data file.
bool has_model_name(const Url& url);

// Rules that mirror git, registries and what is named like a file, and record what is named like a
// page or an API. A name without an extension may match none.
const UrlMap& recording_map();
// Whether a rule is one of recording_map()'s: for any name with an extension, or for pages and
// APIs.
bool is_guess(const Rule& rule);
bool is_built_in(const Rule& rule);

// The rule of the "packages" preset that covers the URL, or null.
const Rule* registry_rule_for(const Url& url);
// A package registry passes whole, since the next run may ask it for other versions.
std::string pass_pattern_for(const Url& url);

// Whether an answer's fields say that it is a download, whatever its URL looks like.
bool is_binary_answer(const Headers& answer);

}  // namespace mm
