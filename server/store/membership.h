#pragma once

#include <map>

#include "common/sqlite.h"

// Which fleet the data folder belongs to, and how much of the fleet's state it has.
namespace mm::membership {

struct FleetId {
  std::string fleet;     // Its id.
  std::string location;  // "s3://name/prefix"
};
std::optional<FleetId> find(Database& database);
// If the fleet differs from the last one joined, everything stored is queued for upload.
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

// An unsettled key has learned a hash locally that has yet to be compared with the fleet's.
void unsettle(Database& database, const std::string& key, const std::optional<Sha256>& previous);
std::optional<Sha256> previous_hash(Database& database, const std::string& key);
// If the key is unsettled with this hash, restores its previous hash.
void take_back(Database& database, const std::string& key, const Sha256& hash, Time now);
std::map<std::string, Sha256> unsettled(Database& database);
std::map<std::string, Sha256> settled(Database& database);
std::optional<Sha256> unsettled_hash(Database& database, const std::string& key);
// Sets the key's learned hash to the fleet's, or clears it if `hash` is empty.
void settle(Database& database, const std::string& key, const std::optional<Sha256>& hash,
            Time now);

// For a key whose redacted form has changed with the secret.
void rename_key(Database& database, const std::string& from, const std::string& to);

}  // namespace mm::membership
