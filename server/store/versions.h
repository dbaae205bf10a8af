#pragma once

#include <vector>

#include "common/sqlite.h"
#include "server/store/records.h"

// Queries on what each key has, and has had.
namespace mm::versions {

Knowledge knowledge_of(Database& database, const EntryKey& key);
std::optional<Version> with_id(Database& database, std::int64_t id);

// A version with these bytes that anyone who knows `key` may read; its own if there is one.
std::optional<Version> readable(Database& database, const Sha256& sha256, const std::string& key);

// The key under which an audience has been given these bytes.
std::optional<std::string> granted(Database& database, const Sha256& sha256,
                                   const std::string& audience);

std::optional<Version> latest_private(Database& database, const std::string& key);

// Makes the version its audience's entry. False, changing nothing, if the key is held to another
// hash.
bool file(Database& database, const Filing& filing, Time now);

void revoke(Database& database, const EntryKey& key);

void note_uses(Database& database, const std::vector<Use>& uses);

struct Artifact {
  Version version;
  Time used_at;
  std::uint64_t hits = 0;
  bool current = false;
};

// The versions whose bytes are stored, newest first. The cursor is a version's id.
std::vector<Artifact> list(Database& database, const PageRequest& page);

}  // namespace mm::versions
