#pragma once

#include "common/sqlite.h"
#include "server/store/records.h"

// What each job has requested. At the limit, the least recently used rows are dropped.
namespace mm::traffic {

constexpr int retained_rows = 100'000;

// The numbers are stored.
enum class Kind : std::uint8_t {
  mirrored = 0,
  passed_read = 1,    // A GET or HEAD that upstream did not refuse.
  passed_binary = 2,  // The same, answered with what looks like a download.
  passed_other = 3,
  tunnelled = 4,  // The key is HOST:PORT.
  snapshot = 5,   // See snapshot_key().
  failed = 6,     // A GET or HEAD that broke off, or that upstream refused.
};

// A revision of a repository, and the commit that it resolved to.
inline std::string snapshot_key(const std::string& name, const std::string& commit) {
  return name + " " + commit;
}

// The key of a file that was asked for by its hash.
inline std::string hash_key(const Sha256& sha256) { return "/sha256/" + sha256.hex(); }

struct Item {
  std::string job;
  std::string key;
  Kind kind = Kind::mirrored;
  std::optional<Sha256> sha256;
  std::uint64_t requests = 0;
  Time first_seen;
  Time last_seen;
  std::optional<std::uint64_t> size;  // If those bytes are stored.
  std::int64_t id = 0;
};

struct Filter {
  std::optional<std::string> job;
  std::optional<Sha256> sha256;
  Time since;
};

struct Job {
  std::string name;
  std::uint64_t requests = 0;
  std::uint64_t files = 0;
  Time last_seen;
};

void note(Database& database, const std::vector<Item>& seen);
// Newest first. The cursor is an id.
std::vector<Item> list(Database& database, const PageRequest& page, const Filter& filter);
// By name, which is the cursor.
std::vector<Job> jobs(Database& database, const PageRequest& page);
// True if the key, or the hash of one of its versions, was requested since that time.
bool was_used(Database& database, const std::string& key, Time since);

}  // namespace mm::traffic
