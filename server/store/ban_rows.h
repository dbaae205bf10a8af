#pragma once

#include <string>
#include <utility>
#include <vector>

#include "common/sqlite.h"

// The bans, as JSON. Triggers copy a fleet's bans here from its ledger.
namespace mm::ban_rows {

// Starts the name of each ban, here and in the ledger.
constexpr std::string_view prefix = "ban:";

struct Row {
  std::int64_t id = 0;
  std::string record;
  bool is_carried_out = false;  // What it covers has been removed from this data folder.
};

// Changes whenever the bans do.
using Stamp = std::pair<std::int64_t, std::int64_t>;
Stamp stamp(Database& database);
std::vector<Row> all(Database& database);

// An empty record removes the ban.
void put(Database& database, const std::string& name, const std::string& record);
void mark_carried_out(Database& database, std::int64_t id);

}  // namespace mm::ban_rows
