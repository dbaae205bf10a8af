#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "common/clock.h"
#include "common/sqlite.h"

// Which pin has taken the place of which, so that an acceptance can be undone. A pin is a hash, or
// the commit of a snapshot.
namespace mm::acceptances {

struct Step {
  std::string key;
  std::string previous;  // Empty if it had none.
  std::string accepted;
};

// The steps of one set, with those of the files that stayed as they were. Each change is an event.
void record(Database& database, const std::vector<Step>& steps, Time now);

// The pins that a set had at one time, by key.
using Pins = std::map<std::string, std::string>;
// Just before the key last moved to this pin. Empty if that is not on record.
Pins before(Database& database, const std::string& key, const std::string& pin);
// When the key last had this pin. Empty if that is not on record.
Pins alongside(Database& database, const std::string& key, const std::string& pin);

std::vector<std::string> all_pins(Database& database, const std::string& key);
void forget(Database& database, const std::string& key);

}  // namespace mm::acceptances
