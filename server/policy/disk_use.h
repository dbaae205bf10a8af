#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "common/clock.h"
#include "common/named_enum.h"
#include "server/policy/known_name.h"

#include "common/sha256.h"

// Adds up what takes the disk.
namespace mm::disk_use {

BOOST_DEFINE_FIXED_ENUM_CLASS(Grouping, std::uint8_t, host, model, job, file)

// A stored file under one of its keys.
struct File {
  std::string key;  // Empty if no URL leads to it.
  Sha256 sha256;
  std::uint64_t size = 0;
  Time used_at;
  bool is_mapped = false;
  std::set<std::string> jobs;  // Those that have had these bytes.
};

// Only the files that have all of these. An empty text stands for none, as in a group's name.
struct Filter {
  std::optional<std::string> host;
  std::optional<std::string> model;
  std::optional<std::string> job;
};

struct Group {
  std::string name;  // Empty for the files with no URL, or no job. A file's is its hash.
  std::string key;   // That of its largest file.
  std::uint64_t files = 0;
  std::uint64_t bytes = 0;
  std::uint64_t own_bytes = 0;     // No other group has these.
  std::uint64_t mapped_bytes = 0;  // These are evicted only if a bucket has them.
  Time used_at;
};

// The largest first. A file counts once in each group that has it.
std::vector<Group> groups_of(const std::vector<File>& files, Grouping grouping,
                             const Filter& filter);

}  // namespace mm::disk_use
