#include "config/file_pins.h"

#include "server/protocols/adapters.h"

namespace mm {

FilePins file_pins_of(const Mapping& snapshot, const std::vector<const Mapping*>& mappings) {
  FilePins pins;
  const std::optional<Resource> revision = resource_of(snapshot.url);
  if (!revision || !snapshot.snapshot) return pins;
  const std::string& commit = snapshot.snapshot->commit;
  for (const Mapping* mapping : mappings) {
    const std::optional<Resource> path = resource_of(mapping->url);
    if (!path || path->protocol != revision->protocol || path->repository != revision->repository)
      continue;
    if (mapping->snapshot) {
      pins.are_shared |= mapping->url != snapshot.url && mapping->snapshot->commit == commit;
    } else if (path->kind == Resource::Kind::file && path->revision == commit) {
      pins.mappings.push_back(mapping);
    }
  }
  return pins;
}

}  // namespace mm
