#pragma once

#include <nlohmann/json_fwd.hpp>

#include "config/url_map.h"

// Telling the files that a job downloads from the pages, indexes and APIs that it reads.
namespace mm {

// Whether the path ends like a model, a set of weights or a data file.
bool has_model_name(const Url& url);

// The built-in presets, then rules that mirror what is named like a file on any host, and pass
// what is named like a page or an API. A name without an extension matches none of the latter.
const UrlMap& recording_map();

// Whether an answer's fields say that it is a download, whatever its URL looks like.
bool is_binary_answer(const Headers& answer);

}  // namespace mm
