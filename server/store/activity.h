#pragma once

#include <vector>

#include "common/sqlite.h"
#include "server/store/event_kind.h"
#include "server/store/records.h"

// The operator's logs of events and unmapped requests. A full table drops its oldest rows.
namespace mm::activity {

constexpr int retained_rows = 10'000;

struct NewEvent {
  Time time;
  EventKind kind;
  std::string key;
  std::string detail;
};

struct Event {
  Time time;
  std::string kind;
  std::string key;
  std::string detail;
  std::int64_t id = 0;
};

// Requests for something that the map does not have.
struct Unmapped {
  std::string key;
  std::uint64_t requests = 0;
  std::uint64_t refused = 0;
  Time first_seen;
  Time last_seen;
  std::int64_t id = 0;
};

void note_event(Database& database, const NewEvent& event);
void note_unmapped(Database& database, const std::vector<Unmapped>& seen);
void forget_unmapped(Database& database, const std::string& key);

// Newest first. The cursor is an id.
std::vector<Event> events(Database& database, const PageRequest& page);
std::vector<Unmapped> unmapped(Database& database, const PageRequest& page);

// The exclusive upper bound on the ids of a page.
std::int64_t id_bound(const PageRequest& page);

}  // namespace mm::activity
