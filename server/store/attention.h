#pragma once

#include <vector>

#include "common/sqlite.h"
#include "server/store/activity.h"

// What the catalog knows to be wrong, and nobody has mended or dismissed.
namespace mm::attention {

// The most urgent first.
enum class Kind : std::uint8_t {
  map_broken,
  ca_expiring,
  damaged,
  fetch_failed,
  mismatch,
  drift,
  dead_source,
  wrong_source,
  refused,
};

std::string_view name_of(Kind kind);

struct Concern {
  Kind kind = Kind::drift;
  std::string key;
  std::string detail;
  Time time;                             // When it was last seen.
  std::optional<Sha256> checked_sha256;  // What jobs got when a drift was found.
};

// Of the URLs that have never been stored under a mapping, only so many failures are kept.
constexpr int retained_failures = 100'000;

// Opens or closes what the event speaks of. That lasts when the event has left the log.
void follow(Database& database, const activity::NewEvent& event);
// Forgets what has healed, and the dismissals of what is gone.
void prune(Database& database);

// Whether each still applies under the map in force is for the caller to say.
std::vector<Concern> find(Database& database);
// Until it is seen again; a dead source, for as long as it stays dead.
void dismiss(Database& database, const Concern& concern, Time now);

}  // namespace mm::attention
