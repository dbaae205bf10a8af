#pragma once

#include "common/sqlite.h"

namespace mm {

std::int64_t schema_version();
std::int64_t stored_schema_version(Database& database);

// Brings a catalog of any earlier version, or an empty file, up to date.
void migrate(Database& database);

}  // namespace mm
