#pragma once

#include <string>
#include <vector>

#include "common/sqlite.h"

// The mappings added through the API, each as JSON.
namespace mm::added_mappings {

std::vector<std::string> all(Database& database);
void put(Database& database, const std::string& key, const std::string& json, Time now);
void erase(Database& database, const std::string& key, Time now);

}  // namespace mm::added_mappings
