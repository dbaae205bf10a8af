#pragma once

#include <functional>
#include <string>

#include "common/sqlite.h"

// Rewriting the URLs in a catalog, for a migration that SQL alone cannot make.
namespace mm::rekeying {

// Whether a migration has asked for it.
bool is_due(Database& database);

// Replaces each URL that has a query, wherever the catalog has it, and ends the request.
void rewrite_urls(Database& database, const std::function<std::string(std::string_view)>& rewrite);

// Replaces the text of each mapping that came over the API.
void rewrite_mappings(Database& database,
                      const std::function<std::string(const std::string&)>& rewrite);

}  // namespace mm::rekeying
