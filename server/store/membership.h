#pragma once

#include <map>

#include "common/sqlite.h"

// Which fleet the data folder belongs to, and how far it agrees with it.
namespace mm::membership {

struct FleetId {
  std::string fleet;     // Its id.
  std::string location;  // "s3://name/prefix"
};
std::optional<FleetId> find(Database& database);
// For another fleet than before, all that is stored is queued to go there.
void join(Database& database, const FleetId& fleet_id, Time now);

// The copy of the fleet's ledger. Values are JSON.
struct LedgerCopy {
  std::uint64_t position = 0;
  std::map<std::string, std::string> values;
  bool is_unread = false;  // The folder has joined, and has yet to read the ledger.
};
LedgerCopy ledger(Database& database);
// An empty value removes its name.
void amend_ledger(Database& database, const LedgerCopy& changes);

// Keys that have learned a hash here, and have yet to compare it with the fleet's.
void unsettle(Database& database, const std::string& key, const std::optional<Sha256>& previous);
std::optional<Sha256> previous_hash(Database& database, const std::string& key);
// If that is such a key's hash, it gets the previous one again.
void take_back(Database& database, const std::string& key, const Sha256& hash, Time now);
std::map<std::string, Sha256> unsettled(Database& database);
std::map<std::string, Sha256> settled(Database& database);
std::optional<Sha256> unsettled_hash(Database& database, const std::string& key);
// Holds the key to the fleet's hash, or to none.
void settle(Database& database, const std::string& key, const std::optional<Sha256>& hash,
            Time now);

// For a key whose redacted form has changed with the secret.
void rename_key(Database& database, const std::string& from, const std::string& to);

}  // namespace mm::membership
