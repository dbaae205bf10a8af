#pragma once

#include "config/mapping.h"
#include "config/recorded_reply.h"
#include "server/protocols/git/refs.h"
#include "server/protocols/oci/manifest.h"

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

// The refs, packs and LFS objects that are mapped of a git repository.
std::vector<Url> lines_of(std::string_view repository, const Mappings& mappings);
// The git repository whose default branch the mapping pins: as its refs, or as a snapshot.
std::optional<std::string> repository_pinned_by(const Mapping& mapping);

using Manifests = std::map<Sha256, oci::Manifest>;

// The hashes of the manifests that are pinned in the repository of `url`. None for any other URL.
std::vector<Sha256> manifests_beside(const Url& url, const Mappings& mappings);

// The manifests and blobs that only this manifest leads to. `manifests` are those beside it, as far
// as they can be read. If some cannot, the parts go only with the repository's last tag.
std::vector<Url> dependents_of(const Mapping& manifest, const Manifests& manifests,
                               const Mappings& mappings);

}  // namespace mm
