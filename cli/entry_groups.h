#pragma once

#include <map>
#include <string>
#include <utility>
#include <vector>

#include "server/policy/dependents.h"
#include "server/policy/entry_names.h"

namespace mm::cli {

// The lines of a map that make up one model, image, repository or reply. They point into that map.
struct EntryGroup {
  EntryName::Kind kind = EntryName::Kind::file;
  std::string name;
  const Mapping* mapping = nullptr;
  const RecordedReply* reply = nullptr;
  std::map<std::string, const Mapping*> parts;  // A snapshot's by path, any other's by URL.
};

// By a key that a group keeps from one version of a map to the next.
using EntryGroups = std::map<std::string, EntryGroup>;

EntryGroups entry_groups_of(const Mappings& mappings, const Replies& replies);
std::string group_key_of(const Mapping& mapping);
std::string group_key_of(const RecordedReply& reply);

// Null for the map that lacks it.
using GroupPair = std::pair<const EntryGroup*, const EntryGroup*>;
std::vector<GroupPair> differing_groups(const EntryGroups& before, const EntryGroups& after);

}  // namespace mm::cli
