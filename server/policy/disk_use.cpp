#include "server/policy/disk_use.h"

#include <algorithm>
#include <map>
#include <tuple>

namespace mm::disk_use {
namespace {

std::set<std::string> jobs_of(const File& file) {
  return file.jobs.empty() ? std::set<std::string>{""} : file.jobs;
}

std::set<std::string> group_names(const File& file, const KnownName& known, Grouping grouping) {
  if (grouping == Grouping::job) return jobs_of(file);
  if (grouping == Grouping::file) return {file.sha256.hex()};
  return {grouping == Grouping::host ? known.host : known.model};
}

bool passes(const Filter& filter, const File& file, const KnownName& known) {
  return filter.host.value_or(known.host) == known.host &&
         filter.model.value_or(known.model) == known.model &&
         (!filter.job || jobs_of(file).contains(*filter.job));
}

struct Sharing {
  std::set<std::string> groups;
  bool is_mapped = false;
};

}  // namespace

std::vector<Group> groups_of(const std::vector<File>& files, Grouping grouping,
                             const Filter& filter) {
  std::map<Sha256, Sharing> sharing;
  std::map<std::string, std::map<Sha256, const File*>> members;
  for (const File& file : files) {
    const KnownName known = known_name(file.key);
    Sharing& shared = sharing[file.sha256];
    shared.is_mapped = shared.is_mapped || file.is_mapped;
    for (const std::string& name : group_names(file, known, grouping)) {
      shared.groups.insert(name);
      if (!passes(filter, file, known)) continue;
      const File*& latest = members[name][file.sha256];
      if (latest == nullptr || latest->used_at < file.used_at) latest = &file;
    }
  }
  std::vector<Group> groups;
  groups.reserve(members.size());
  for (const auto& [name, own] : members) {
    Group& group = groups.emplace_back(Group{.name = name, .files = own.size()});
    std::uint64_t largest = 0;
    for (const auto& [sha256, file] : own) {
      const Sharing& shared = sharing[sha256];
      if (file->size >= largest) std::tie(largest, group.key) = std::tie(file->size, file->key);
      group.bytes += file->size;
      group.own_bytes += shared.groups.size() == 1 ? file->size : 0;
      group.mapped_bytes += shared.is_mapped ? file->size : 0;
      group.used_at = std::max(group.used_at, file->used_at);
    }
  }
  std::ranges::sort(groups, [](const Group& a, const Group& b) {
    return std::tie(b.bytes, a.name) < std::tie(a.bytes, b.name);
  });
  return groups;
}

}  // namespace mm::disk_use
