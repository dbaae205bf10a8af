#pragma once

#include <string>
#include <vector>

#include "common/sqlite.h"
#include "server/store/records.h"

// The requests that have failed, by job and URL. A full table drops its oldest rows.
namespace mm::failures {

constexpr int retained_rows = 10'000;

struct Failure {
  std::string job;
  std::string key;
  int status = 0;      // What the client got. Below 400 if the response was cut off.
  std::string detail;  // Of the latest request.
  std::uint64_t requests = 0;
  Time first_seen;
  Time last_seen;
  std::int64_t id = 0;
};

void note(Database& database, const std::vector<Failure>& seen);
// The latest first. The cursor is an id.
std::vector<Failure> list(Database& database, const PageRequest& page);

}  // namespace mm::failures
