#pragma once

#include <functional>
#include <string>

#include "common/sqlite.h"

// Rewriting the URLs in a catalog, for a migration that SQL alone cannot make.
namespace mm::rekeying {

// True if a migration has requested the rewrite.
bool is_due(Database& database);

// Rewrites each URL that has a query, wherever the catalog has it, and clears is_due().
void rewrite_urls(Database& database, const std::function<std::string(std::string_view)>& rewrite);

// Rewrites the text of each mapping that was added through the API.
void rewrite_mappings(Database& database,
                      const std::function<std::string(const std::string&)>& rewrite);

}  // namespace mm::rekeying
