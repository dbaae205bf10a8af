#pragma once

#include <map>
#include <string>
#include <vector>

#include "common/clock.h"
#include "common/sqlite.h"

// Which pin replaced which, so that an acceptance can be undone. A pin is a hash, or the commit of
// a snapshot.
namespace mm::acceptances {

struct Step {
  std::string key;
  std::string previous;  // Empty if the key had no pin.
  std::string accepted;
};

// Records the steps of one set, including its unchanged files. Each change is logged as an event.
void record(Database& database, const std::vector<Step>& steps, Time now);

// The pins that a set had at one time, by key.
using Pins = std::map<std::string, std::string>;
// The set's pins just before the key last moved to `pin`. Empty if that is not on record.
Pins before(Database& database, const std::string& key, const std::string& pin);
// The set's pins when the key last had `pin`. Empty if that is not on record.
Pins alongside(Database& database, const std::string& key, const std::string& pin);

std::vector<std::string> all_pins(Database& database, const std::string& key);
void forget(Database& database, const std::string& key);

}  // namespace mm::acceptances
