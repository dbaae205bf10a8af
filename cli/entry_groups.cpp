#include "cli/entry_groups.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>

#include "config/snapshot.h"
#include "config/url_map.h"
#include "server/protocols/adapters.h"

namespace mm::cli {
namespace {

template <class T>
bool are_alike(const T* one, const T* other) {
  return one == nullptr || other == nullptr ? one == other : json_of(*one) == json_of(*other);
}

bool are_same_groups(const EntryGroup& one, const EntryGroup& other) {
  const auto is_same_part = [](const auto& a, const auto& b) {
    return a.first == b.first && *a.second == *b.second;
  };
  return are_alike(one.mapping, other.mapping) && are_alike(one.reply, other.reply) &&
         std::ranges::equal(one.parts, other.parts, is_same_part);
}

// A tag's own change tells of its layers.
void drop_layers_of_changed_tags(std::vector<GroupPair>& pairs) {
  const auto either = [](const GroupPair& pair) -> const EntryGroup& {
    return pair.first != nullptr ? *pair.first : *pair.second;
  };
  std::set<std::string> repositories;
  for (const GroupPair& pair : pairs) {
    const EntryGroup& group = either(pair);
    if (group.kind == EntryName::Kind::image && group.mapping != nullptr)
      repositories.insert(group.name.substr(0, group.name.rfind(':')));
  }
  std::erase_if(pairs, [&](const GroupPair& pair) {
    return either(pair).kind == EntryName::Kind::image && repositories.contains(either(pair).name);
  });
}

}  // namespace

std::string group_key_of(const Mapping& mapping) { return name_of(mapping); }

std::string group_key_of(const RecordedReply& reply) {
  const EntryName name = entry_name_of(reply);
  const bool has_parts = name.kind == EntryName::Kind::repository && name.part.empty();
  return has_parts ? "parts of " + name.whole : reply.key.name();
}

EntryGroups entry_groups_of(const Mappings& mappings, const Replies& replies) {
  EntryGroups groups;
  std::multimap<std::string, EntryGroup*> by_commit;
  std::vector<std::pair<EntryName, const Mapping*>> parts;
  for (const Mapping* mapping : mappings) {
    EntryName name = entry_name_of(*mapping);
    if (!name.part.empty()) {
      parts.emplace_back(std::move(name), mapping);
      continue;
    }
    EntryGroup& group = groups[group_key_of(*mapping)] = {name.kind, name.whole, mapping};
    if (const auto revision = resource_of(mapping->url); revision && mapping->snapshot)
      by_commit.emplace(revision->at(mapping->snapshot->commit).name(), &group);
  }
  for (const auto& [key, reply] : replies) {
    const EntryName name = entry_name_of(reply);
    // Two spellings of a repository's URL have the same name.
    const std::string own = group_key_of(reply);
    groups[groups.contains(own) ? key : own] = {name.kind, name.str(), nullptr, &reply};
  }
  for (const auto& [name, mapping] : parts) {
    const std::string& label =
        name.kind == EntryName::Kind::snapshot ? name.part : mapping->url.str();
    auto [owner, end] = by_commit.equal_range(name.whole);
    if (owner == end) {
      const EntryGroup without_whole{name.kind, name.whole};
      groups.try_emplace("parts of " + name.whole, without_whole).first->second.parts[label] =
          mapping;
    }
    for (; owner != end; ++owner) owner->second->parts[label] = mapping;
  }
  return groups;
}

std::vector<GroupPair> differing_groups(const EntryGroups& before, const EntryGroups& after) {
  std::vector<GroupPair> pairs;
  for (const auto& [key, group] : after) {
    const auto old = before.find(key);
    if (old == before.end()) {
      pairs.emplace_back(nullptr, &group);
    } else if (!are_same_groups(old->second, group)) {
      pairs.emplace_back(&old->second, &group);
    }
  }
  for (const auto& [key, group] : before) {
    if (!after.contains(key)) pairs.emplace_back(&group, nullptr);
  }
  drop_layers_of_changed_tags(pairs);
  return pairs;
}

}  // namespace mm::cli
