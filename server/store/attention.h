#pragma once

#include <vector>

#include "common/named_enum.h"
#include "common/sqlite.h"
#include "server/store/activity.h"

// The open problems that the catalog knows of: neither fixed nor dismissed.
namespace mm::attention {

// The most urgent first.
BOOST_DEFINE_FIXED_ENUM_CLASS(Kind, std::uint8_t, map_broken, ca_expiring, damaged, fetch_failed,
                              mismatch, drift, dead_source, wrong_source, refused)

using mm::name_of;

struct AttentionItem {
  Kind kind = Kind::drift;
  std::string key;
  std::string detail;
  Time time;                             // When it was last seen.
  std::optional<Sha256> checked_sha256;  // What jobs got when a drift was found.
};

// The limit on failures kept for URLs that have never been stored under a mapping.
constexpr int retained_failures = 100'000;

// Opens or closes the problem that the event reports. The state outlasts the event's log row.
void follow(Database& database, const activity::NewEvent& event);
// Deletes resolved problems, and the dismissals of problems that no longer exist.
void prune(Database& database);

// The caller decides whether each problem still applies under the current map.
std::vector<AttentionItem> find(Database& database);
// Whether the key's file, or that of a key with the prefix, is known to be damaged.
bool is_damaged(Database& database, const std::string& key);
bool has_damage_under(Database& database, const std::string& prefix);

// The problems that fetching a key can raise. What a rejected mapping's fetch has raised says
// nothing about the mapping in force, so the earlier ones are then put back.
std::vector<AttentionItem> fetch_concerns(Database& database, const std::string& key);
void restore_fetch_concerns(Database& database, const std::string& key,
                            const std::vector<AttentionItem>& earlier);

// Hides a problem until it is seen again. A dead source is hidden for as long as it stays dead.
void dismiss(Database& database, const AttentionItem& concern, Time now);

}  // namespace mm::attention
