#pragma once

#include "config/mapping.h"
#include "config/recorded_reply.h"
#include "server/protocols/git/refs.h"

namespace mm {

// A lock has lines that only another entry leads to. These functions say what becomes of them when
// that entry changes or goes. A line that somebody has edited stays.

struct Dependents {
  std::vector<Url> removed;
  std::vector<Mapping> added;

  void add(Dependents others);
};

using Mappings = std::vector<const Mapping*>;

// Both replies have their bodies in memory. `after` is null if the reply is removed.
Dependents dependents_of(const RecordedReply& before, const RecordedReply* after,
                         const Mappings& mappings);

// The packs follow the refs. Only the job can tell which LFS objects it needs now, so those go.
Dependents dependents_of(std::string_view repository, const git::Refs& before,
                         const git::Refs& after, const Mappings& mappings);

// The manifests and blobs of an image's repository, if the removed mapping was its last tag.
std::vector<Url> dependents_of(const Mapping& removed, const Mappings& mappings);

}  // namespace mm
