#include "config/file_pins.h"

#include "config/hub_path.h"

namespace mm {

FilePins file_pins_of(const Mapping& snapshot, const std::vector<const Mapping*>& mappings) {
  FilePins pins;
  const std::optional<HubPath> revision = HubPath::of(snapshot.url);
  if (!revision || !snapshot.snapshot) return pins;
  const std::string& commit = snapshot.snapshot->commit;
  for (const Mapping* mapping : mappings) {
    const std::optional<HubPath> path = HubPath::of(mapping->url);
    if (!path || path->kind != revision->kind || path->repo != revision->repo) continue;
    if (mapping->snapshot) {
      pins.are_shared |= mapping->url != snapshot.url && mapping->snapshot->commit == commit;
    } else if (path->part() == HubPath::Part::file && path->revision == commit) {
      pins.mappings.push_back(mapping);
    }
  }
  return pins;
}

}  // namespace mm
